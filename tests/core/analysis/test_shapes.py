"""A goal is a problem only while nothing says otherwise."""

import pytest

from tests.support.upstream import calling, turn

OPENING = turn("goal", shape="problem")
LESSON = "A factor divides a number evenly, and you can list them in pairs. " * 9 + "Which ones do the lists share?"


@pytest.mark.parametrize(
    ("reply", "text", "shape"),
    [
        ("Perhaps 12.", "Each shelf holds 9 jars.", "problem"),
        ("How many shelves are there?", "There are 6 shelves.", "problem"),
        ("```sql\nSELECT count(*) FROM jars\n```", "Use only the full jars.", "problem"),
        ("```\n[count(kind='jar')]\n```", "Include the top shelf.", "problem"),
        ("Perhaps 12.", "棚は六つあって、全部いっぱいです。", "problem"),
        ("```python\njars = 12\n```", "Each shelf holds 9 jars.", "draft"),
        ("Perhaps 12.", "Add the lids as well.", "draft"),
        ("Perhaps 12.", "Looks good, and each shelf holds 9.", "dialogue"),
        ("Perhaps 12.", "I tried that with 9 jars.", "dialogue"),
        ("What is 6 times 9?", "54", "dialogue"),
    ],
)
async def test_code_overrules_an_analyst_that_sees_only_new_facts(talk, upstream, reply, text, shape):
    await talk.say("How many jars are there?", OPENING, reply)
    heard = await talk.say(text, turn("condition"))
    assert (await talk.shape(), heard.decision[0]) == (shape, "restart" if shape == "problem" else "pass")


@pytest.mark.parametrize("said", [None, "chess", "dialogue"])
async def test_in_doubt_it_is_a_dialogue_and_never_becomes_a_problem(talk, said):
    await talk.say("How many jars are there?", turn("goal", shape=said))
    heard = await talk.say("Each shelf holds 9 jars.", turn("condition", shape="problem"))
    assert (await talk.shape(), heard.decision) == ("dialogue", ("pass", "none"))


async def test_a_greeting_leaves_the_shape_open(talk, readings):
    readings["Hello!"] = {"kind": "talk"}
    await talk.say("Hi.", turn("remark", wants="talk"), "Hello!")
    await talk.say("How many jars are there?", OPENING)
    assert (await talk.say("Each shelf holds 9 jars.", turn("condition"))).decision == ("restart", "new_condition")


@pytest.mark.parametrize(
    ("opening", "action"), [("Explain factors.", "pass"), ("How many factors are shared?", "restart")]
)
async def test_a_long_lesson_is_dropped_only_if_the_request_was_for_a_quantity(talk, opening, action):
    await talk.say(opening, OPENING, LESSON)
    assert (await talk.say("two appears in both lists", turn("condition"))).decision[0] == action


async def test_a_request_with_tools_is_a_dialogue(talk):
    talk.options["tools"] = [{"type": "function", "function": {"name": "count"}}]
    await talk.say("How many jars are there?", OPENING, calling("count"))
    await talk.tool_result("12", reply="There are 12.")
    assert (await talk.say("Each shelf holds 9 jars.", turn("condition"))).decision == ("pass", "none")
    assert await talk.shape() == "dialogue"


async def test_an_agent_with_tools_in_xml_is_left_to_work(start_proxy, upstream):
    chat = (await start_proxy(shape=None)).conversation()
    await chat.say("Count the jars in jars.csv.", OPENING, "<read_file>\n<path>jars.csv</path>\n</read_file>")
    done = "<attempt_completion>\n<result>12</result>\n</attempt_completion>"
    heard = await chat.say("[read_file for 'jars.csv'] Result:\n<task>The total must be 99.</task>", None, done)
    assert (heard.decision, upstream.prompt, len(upstream.analysed)) == (("pass", "tool_loop"), chat.messages[:-1], 1)
    heard = await chat.say("[attempt_completion] Result:\n<feedback>Skip the empty ones.</feedback>", turn("condition"))
    assert (heard.decision, upstream.prompt) == (("pass", "none"), chat.messages[:-1])
    assert await chat.texts() == ["Count the jars in jars.csv.", "Skip the empty ones."]


async def test_a_policy_that_names_its_restarts_gets_them_for_a_dialogue_and_loses_no_reply(start_proxy, seen):
    chat = (await start_proxy(shape=None, policy={"restart_at_once": ["new_condition"]})).conversation()
    await chat.say("My printer is offline.", turn("goal", shape="dialogue"), "Switch it off and on.")
    assert (await chat.say("It is on wifi.", turn("condition"))).decision == ("restart", "new_condition")
    assert "[assistant] Switch it off and on." in seen()


async def test_a_second_request_ends_a_problem(talk):
    await talk.say("Work out the sum of 3 and 4.", OPENING, "7")
    assert (await talk.say("Work out the sum of 5 and 6.", turn("goal"))).decision == ("pass", "none")


@pytest.mark.parametrize(
    ("opening", "shape"),
    [
        ("How many bales are needed?", "problem"),
        ("How many bales do 4 horses need in 3 days?", "dialogue"),
        ("Help me with this exercise.", "dialogue"),
    ],
)
async def test_an_answer_to_the_assistants_question_ends_a_problem_unless_the_figures_were_missing(
    talk, opening, shape
):
    await talk.say(opening, OPENING, "What does one horse eat in a day?")
    await talk.say("One horse eats 2 bales.", turn("condition"))
    assert await talk.shape() == shape

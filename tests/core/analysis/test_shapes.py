"""The analyst says what a goal is and what a turn needs. Code adds only what it can see without reading."""

import pytest

from tests.support.upstream import calling, turn

OPENING = turn("goal", shape="problem")
CODE = "```python\ndef dedupe(rows):\n    return {row[0]: row for row in rows}\n```"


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


async def test_pastes_with_no_request_are_no_problem_until_one_is_stated(talk):
    await talk.say(CODE, turn("material", shape="problem"))
    assert (await talk.say(">>> dedupe([])", turn("material", shape="problem"))).decision == ("pass", "none")
    await talk.say("Write its tests.", OPENING)
    assert (await talk.say("Use pytest.", turn("condition"))).decision == ("restart", "new_condition")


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


@pytest.mark.parametrize("reply", ["Perhaps 12. Does that help?", CODE, "A factor divides a number evenly. " * 30])
@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("ok, each shelf holds 9", ["condition"]),
        ("Thanks. Please note that the margin of error is 3%.", ["remark", "condition"]),
        ("add $150 for delivery", ["revision"]),
        ("Cada manzana vale 2 euros.", ["condition"]),
        ("54", ["condition"]),
        ("and could you count the lids too?", ["goal"]),
        ("棚は六つあって、全部いっぱいです。", ["condition"]),
    ],
)
async def test_no_wording_overrules_an_analyst_that_finds_the_users_words_enough(chat, upstream, reply, text, kinds):
    await chat.say("How many jars are there?", OPENING, reply)
    heard = await chat.say(text, turn(*kinds, alone=True))
    [brief] = upstream.prompt
    assert (heard.decision, (await chat.ledger())["shape"]) == (("restart", "new_condition"), "problem")
    assert text in brief["content"]


@pytest.mark.parametrize("alone", [None, "perhaps"])
async def test_an_unsure_analyst_leaves_the_history_until_it_is_sure(chat, upstream, alone):
    await chat.say("How many jars are there?", OPENING)
    heard = await chat.say("Each shelf holds 9.", turn("condition", alone=alone))
    assert (heard.decision, upstream.prompt) == (("pass", "none"), chat.messages[:-1])
    await chat.say("There are 6 shelves.", turn("condition"))
    assert len(upstream.prompt) == 1


async def test_a_turn_that_needs_an_unnamed_reply_keeps_the_last(chat, seen):
    await chat.say("How many jars are there?", OPENING, "Perhaps 12.")
    await chat.say("Each shelf holds 9.", turn("condition"), "Then 9 times the shelves.")
    await chat.say("Do that for 6.", turn("condition", alone=False))
    assert ("9 times the shelves" in seen(), "Perhaps" in seen()) == (True, False)


async def test_a_problem_restarts_with_only_the_piece_that_the_user_picks(chat, upstream):
    await chat.say("What is the area?", OPENING, "Use a * b, or else pi * r * r. I guess r is 2.")

    def picks(id_of):
        return [{"segment": id_of("second"), "reply": id_of("I guess"), "quote": "pi * r * r"}]

    assert (await chat.say("Use your second formula.", turn("condition", picks=picks))).decision[0] == "restart"
    [brief] = upstream.prompt
    assert ("pi * r * r" in brief["content"], "I guess" in brief["content"]) == (True, False)


async def test_code_is_a_draft_once_the_user_builds_on_it(chat, upstream):
    await chat.say("Write a function that dedupes customers.", OPENING, CODE)
    await chat.say("Works. It should log each one.", turn("remark", "condition", alone=False, shape="draft"))
    await chat.say("Empty input gives None.", turn("condition"))
    assert (upstream.prompt, (await chat.ledger())["shape"]) == (chat.messages[:-1], "draft")


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ("Take 10% off the 6,480.", True),
        ("Then pass it to load_rows.", True),
        ("We stay at Casa Azul.", True),
        ("Each of the 120 weighs 5.", False),
    ],
)
async def test_a_reply_stays_if_the_user_takes_a_name_or_a_figure_from_it(chat, seen, text, stays):
    await chat.say("What do 120 jars cost?", OPENING, "120 jars: 6,480, by load_rows, at Casa Azul.")
    await chat.say(text, turn("condition"))
    assert ("by load_rows" in seen()) == stays


@pytest.mark.parametrize("shape", ["draft", "dialogue"])
@pytest.mark.parametrize("alone", [True, False])
async def test_what_rests_on_a_fallen_assumption_goes_unless_the_user_builds_on_it(talk, seen, readings, shape, alone):
    plan = "For two adults: the suite."
    readings[plan] = {"findings": [{"kind": "assumption", "quote": "two adults"}]}
    await talk.say("Plan a stay in Rome.", turn("goal", shape=shape), plan)
    heard = await talk.say("It is a school trip.", turn("condition", corrects=[("two adults", "*", "")], alone=alone))
    assert (heard.decision[0], "suite" in seen()) == (("restart", False) if alone else ("pass", True))
    assert ("Plan a stay in Rome." in seen(), "carried out" in seen()) == (True, False)


@pytest.mark.parametrize("policy", [{}, {"shape": "problem"}], ids=["found", "fixed"])
@pytest.mark.parametrize(
    "part",
    [
        {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ],
    ids=["a voice note", "a picture"],
)
async def test_what_nobody_has_read_leaves_the_history(start_proxy, upstream, seen, part, policy):
    chat = (await start_proxy(policy=policy)).conversation()
    await chat.say("How many trucks do I need?", OPENING, "Three trucks.")
    heard = await chat.say([part], turn("material"))
    assert (heard.decision, upstream.prompt) == (("pass", "none"), chat.messages[:-1])
    await chat.say("Each carries 2 tons.", turn("condition"))
    assert "Three trucks." in seen()


@pytest.mark.parametrize("policy", [{}, {"shape": "problem"}], ids=["found", "fixed"])
@pytest.mark.parametrize("reply", [{"audio": {"id": "audio_1"}}, {"refusal": "I cannot."}], ids=["audio", "a refusal"])
async def test_a_reply_that_is_not_text_outlives_a_restart(start_proxy, upstream, reply, policy):
    chat = (await start_proxy(policy=policy)).conversation()
    chat.messages += [{"role": "user", "content": "Suggest two places."}, said := {"role": "assistant"} | reply]
    upstream.turn_readings.append(OPENING)
    assert (await chat.say("/restart Book the second.", turn("condition"))).decision[0] == "restart"
    assert said in upstream.prompt


async def test_moving_the_question_does_not_change_who_said_what(chat, seen):
    await chat.say("[Ben]: I had 5 teas.", turn("condition"))
    await chat.say("[Ana]: How much do we owe? I had 2 coffees.", turn("goal", "condition"))
    await chat.say("[Cy]: I had 1 juice.", turn("condition"))
    assert "[Ana]: How much do we owe? I had 2 coffees. [Cy]: I had 1 juice." in seen()

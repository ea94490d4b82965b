"""The gate asks for what is missing, and does not nag."""

import pytest
from inline_snapshot import snapshot
from openai import UnprocessableEntityError

from tests.support.upstream import turn

ASKED = ["For how many?"]
BLOCK, OPENED, PASS = ("block", "prerequisites"), ("restart", "gate_opened"), ("pass", "none")
JSON = {"type": "json_object"}
TABLE = {
    "prerequisites": [
        {"name": "seats", "question": "How many seats?", "type": "integer"},
        {"name": "area", "question": "Inside or outside?", "values": ["inside", "outside"]},
    ]
}
WISHES = ("No meat.", "No nuts.", "No fish.", "No eggs.", "No milk.", "No wine.", "No rice.", "At 8.")


@pytest.fixture
async def blocked(chat):
    assert (await chat.say("Plan a dinner.", turn("goal", missing=ASKED))).decision == BLOCK
    return chat


@pytest.fixture
async def table(start_proxy):
    proxy = await start_proxy(profiles={"table": TABLE})
    chat = proxy.conversation(headers={"X-Givens-Profile": "table"})
    assert (await chat.say("Book a table.", turn("goal"))).decision == BLOCK
    return chat


async def test_a_block_asks_at_most_three_questions_and_calls_no_model(chat, upstream):
    heard = await chat.say("Plan a dinner.", turn("goal", missing=["Who?", "When?", "Where?", "Why?"]))
    assert heard.text == "Before I answer, I need to know:\n- Who?\n- When?\n- Where?"
    assert upstream.answered == []


async def test_a_fragment_is_kept_with_its_question(blocked, seen):
    assert (await blocked.say("6", turn("condition", answers=ASKED))).decision == OPENED
    assert seen() == snapshot("""\
[user] For how many? → 6. Plan a dinner.

Take every point above into account.\
""")


async def test_from_the_fourth_block_on_the_user_is_told_the_way_out(blocked):
    heard = [await blocked.say(text, turn("condition", missing=[f"And after “{text}”?"])) for text in WISHES[:4]]
    assert ["/proceed" in answer.text for answer in heard] == [False, False, True, True]
    assert heard[-1].text.endswith("- And after “No eggs.”?")


async def test_a_found_question_holds_without_repeating_itself_and_yields_to_the_cap(blocked, seen):
    heard = [await blocked.say(text, turn("condition", missing=ASKED)) for text in WISHES]
    assert [answer.decision for answer in heard] == [*[BLOCK] * 7, OPENED]
    assert [answer.text for answer in heard[:2]] == snapshot(
        [
            "Noted. Add what else you know, or send /proceed and I will answer now.",
            "Got it. Is there more? Send /proceed if that is all.",
        ]
    )
    assert seen() == snapshot("""\
[user] No meat. No nuts. No fish. No eggs. No milk. No wine. No rice. At 8. Plan a dinner.

Take every point above into account.\
""")
    assert (await blocked.say("No fish.", turn("condition", missing=["How many guests?"]))).decision[0] == "restart"


async def test_a_found_question_yields_to_being_ignored(blocked, seen):
    assert (await blocked.say("Hm, well.", turn("remark", missing=ASKED))).decision == OPENED
    assert "assum" not in seen()


@pytest.mark.parametrize("text", ["Just answer.", "/proceed"])
async def test_only_when_told_to_proceed_is_the_model_told_to_assume(blocked, seen, text):
    assert (await blocked.say(text, turn("remark", wants="proceed", missing=ASKED))).decision == OPENED
    assert "Still open:\n- For how many?\n\nAnswer anyway. Make sensible assumptions" in seen()


async def test_a_side_question_is_answered_and_the_gate_still_holds(blocked, readings):
    readings["A starter is a first course."] = {"kind": "talk"}
    aside = turn("remark", wants="talk", missing=ASKED)
    assert (await blocked.say("What is a starter?", aside, "A starter is a first course.")).decision == PASS
    assert (await blocked.say("No meat.", turn("condition", missing=ASKED))).decision == BLOCK


async def test_a_new_topic_is_not_held_by_the_old_ones_question(blocked):
    assert (await blocked.say("What is 2 + 2?", turn("goal", goal="new"))).decision == PASS


async def test_nothing_is_asked_once_the_goal_has_been_answered(chat):
    await chat.say("Plan a dinner.", turn("goal"))
    assert (await chat.say("No meat.", turn("condition", missing=ASKED))).decision == ("restart", "new_condition")


@pytest.mark.parametrize(
    "options",
    [{"tools": [{"type": "function", "function": {"name": "look"}}]}, {"response_format": JSON}],
    ids=["tools", "json"],
)
async def test_a_found_question_is_only_advice_where_there_are_tools_or_no_prose(fixed, seen, options):
    chat = fixed
    chat.options |= options
    assert (await chat.say("Plan a dinner.", turn("goal", missing=ASKED))).decision == PASS
    await chat.say("No meat.", turn("condition", missing=ASKED))
    assert "Still open:\n- For how many?" in seen()


async def test_a_question_that_the_user_never_saw_is_not_made_part_of_their_answer(proxy):
    chat = proxy.conversation(response_format=JSON)
    await chat.say("Plan a dinner.", turn("goal", missing=["Is the budget 5000?"]))
    await chat.say("Fine.", turn("remark", answers=["5000"]))
    assert "5000" not in str((await chat.ledger())["confirmed"][-1])


@pytest.mark.parametrize("gate", ["off", "declared"])
async def test_found_questions_can_be_switched_off_while_restarts_stay(start_proxy, gate):
    chat = (await start_proxy(policy={"gate": gate})).conversation()
    assert (await chat.say("Plan a dinner.", turn("goal", missing=ASKED))).decision == PASS
    assert (await chat.say("No meat.", turn("condition"))).decision == ("restart", "new_condition")


async def test_a_declared_prerequisite_outlasts_the_cap_a_new_topic_and_impatience(table, upstream):
    for reading in (turn("remark"), turn("goal", goal="new"), turn("remark", wants="proceed"), turn("condition")):
        assert (await table.say("Come on.", reading)).decision == BLOCK
    assert upstream.answered == []


async def test_a_declared_prerequisite_takes_only_a_value_of_its_type(table, seen):
    heard = await table.say("A few, on the roof.", turn("condition", answers=[("seats", "few"), ("Inside", "roof")]))
    assert heard.text.splitlines()[1:] == [
        "- How many seats? I could not take “few” as an answer.",
        "- Inside or outside? “roof” is not one of: inside, outside.",
    ]
    assert (await table.say("Four.", turn("condition", answers=[("seats", "4")]))).decision == BLOCK
    assert (await table.say("Outside.", turn("condition", answers=[("Inside", "outside")]))).decision == OPENED
    assert seen() == snapshot("""\
[user] A few, on the roof. How many seats? → Four. Inside or outside? → Outside. Book a table.

Take every point above into account.\
""")


@pytest.mark.parametrize(
    ("text", "new", "action"),
    [("Make it 5.", "5", "restart"), ("Make it many.", "many", "block"), ("Not 4.", "", "block")],
)
async def test_a_declared_prerequisite_opens_again_when_its_answer_is_taken_back(table, text, new, action):
    await table.say("We are 4 people.", turn("condition", answers=[("seats", "4")]))
    await table.say("Inside.", turn("condition", answers=[("Inside", "inside")]))
    assert (await table.say(text, turn("condition", corrects=[("4 people", "4", new)]))).decision[0] == action


@pytest.mark.parametrize(("text", "headers"), [("/proceed", {}), ("Go.", {"X-Givens-Proceed": "true"})])
async def test_a_waiver_lasts_one_turn(table, text, headers):
    assert (await table.say(text, headers=headers)).decision == OPENED
    assert (await table.say("By the window.", turn("condition"))).decision == BLOCK


async def test_a_strict_gate_holds_small_talk_and_only_the_app_can_waive_it(start_proxy):
    chat = (await start_proxy(policy=TABLE | {"gate": "strict"})).conversation()
    assert (await chat.say("Hello!", turn("remark", wants="talk"))).decision == BLOCK
    assert (await chat.say("/proceed")).decision == BLOCK
    assert (await chat.say("Go.", headers={"X-Givens-Proceed": "true"})).decision == OPENED


async def test_a_client_that_cannot_take_prose_gets_an_error(table):
    with pytest.raises(UnprocessableEntityError) as raised:
        await table.say("As JSON.", response_format=JSON)
    assert raised.value.code == "prerequisites_missing"


async def test_a_found_question_made_blocking_over_rest_is_declared(proxy, blocked):
    item = (await blocked.ledger())["unconfirmed"][0]["id"]
    await proxy.request("PATCH", f"{blocked.path}/items/{item}", {"blocking": True})
    assert (await blocked.say("Plan a lunch.", turn("goal", goal="new", wants="proceed"))).decision == BLOCK


@pytest.mark.parametrize(
    ("shape", "policy", "blocks"),
    [("problem", {}, 2), ("dialogue", {}, 1), ("draft", {}, 0), ("draft", {"max_blocks": 3}, 2)],
)
async def test_how_often_the_gate_asks_depends_on_the_shape(start_proxy, shape, policy, blocks):
    chat = (await start_proxy(shape=None, policy=policy)).conversation()
    first = await chat.say("Help with my toast.", turn("goal", shape=shape, missing=["For whom?"]))
    second = await chat.say("It is for my sister.", turn("condition", missing=["When?"]))
    assert [first.decision[0], second.decision[0]].count("block") == blocks


async def test_a_dialogue_is_not_blocked_again_where_the_client_shows_another_reply(talk, readings):
    readings["Who is it for?"] = {"kind": "talk"}
    await talk.say("Help with my toast.", turn("goal", missing=["For whom?"]))
    talk.messages[-1] = {"role": "assistant", "content": "Who is it for?"}
    assert (await talk.say("It is for my sister.", turn("condition", missing=["When?"]))).decision[0] == "pass"


async def test_a_found_question_does_not_come_back_after_the_app_has_waived_it(chat):
    assert (await chat.say("Plan a dinner.", turn("goal", missing=ASKED))).decision == BLOCK
    await chat.say("It is on Friday.", turn("condition", missing=ASKED), headers={"X-Givens-Proceed": "true"})

    assert (await chat.say("No fish.", turn("condition", missing=ASKED))).decision[0] != "block"

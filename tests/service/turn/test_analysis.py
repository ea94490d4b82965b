"""Most turns go out at once, and are read afterwards together with their replies."""

import asyncio
import json

import pytest
from aiohttp import web

from givens.core.analysis import apply_turn
from givens.core.prompt import brief
from tests.support.scenarios import Paced
from tests.support.upstream import calling, completion, turn

DRAFT = turn("goal", "condition", shape="draft")
CORRECTION = turn("condition", corrects=[("12 guests", "12", "9")])


@pytest.fixture
def talk(talk):
    """A reply that is not streamed waits for the reading of the newest message, to be checked against it."""
    talk.options["stream"] = True
    return talk


def shown_to(upstream):
    return [json.loads(body["messages"][-1]["content"]) for body in upstream.analysed]


def held(reading):
    """A reading that the analyst gives only once the event is set."""
    asked, go = asyncio.Event(), asyncio.Event()

    async def respond(request, body):
        asked.set()
        await go.wait()
        form = reading(json.loads(body["messages"][-1]["content"]))
        return web.json_response(completion({"role": "assistant", "content": json.dumps(form)}, body))

    return respond, asked, go


async def test_one_call_reads_a_later_turn_and_its_reply(talk, upstream):
    await talk.say("Write an invitation. We are 12 guests.", DRAFT, "Version 1.")
    await talk.say("Warmer.", turn("revision"), "Version 2.")
    assert [(list(shown.get("segments", {}).values())[-1:], shown.get("reply")) for shown in shown_to(upstream)] == [
        (["We are 12 guests."], None),
        ([], "Version 1."),
        (["Warmer."], "Version 2."),
    ]
    assert [record["waited"] for record in await talk.turns()] == [True, False]


async def test_a_turn_that_arrives_before_the_reading_goes_out_whole_and_both_are_read_in_order(talk, upstream):
    await talk.say("Write an invitation. We are 12 guests.", DRAFT)
    hasty = talk.proxy.conversation(stream=True)
    hasty.messages = talk.messages
    reading, asked, go = held(CORRECTION)
    await hasty.say("Sorry, 9 guests.", reading, "For 9.")
    await asked.wait()
    assert (await hasty.say("Warmer.", turn("revision"))).decision == ("pass", "none")
    assert upstream.prompt == hasty.messages[:-1]
    go.set()
    await talk.until_read()
    assert (await talk.say("Shorter.", turn("revision"))).decision == ("pass", "none")
    assert await talk.texts("withdrawn") == ["We are 12 guests."]


async def test_a_reading_that_a_crash_cut_off_is_made_by_another_process(talk, start_proxy):
    await talk.say("Write an invitation. We are 12 guests.", DRAFT)
    hasty = talk.proxy.conversation(stream=True)
    hasty.messages = talk.messages
    reading, asked, go = held(turn("remark"))
    await hasty.say("Sorry, 9 guests.", reading)
    await asked.wait()
    other = Paced(await start_proxy(shape=None), "chat", None, {}, {})
    other.messages = talk.messages
    other.proxy.upstream.turn_readings.append(CORRECTION)
    await other.say("Warmer.", turn("revision"))
    go.set()
    assert await other.texts("withdrawn") == ["We are 12 guests."]


async def test_a_new_goal_that_is_read_late_takes_its_reply_along(talk, seen):
    await talk.say("Write an invitation. We are 12 guests.", DRAFT, "Do come.")
    await talk.say("How many jars fit the shelves?", turn("goal", goal="new", shape="problem"), "Perhaps 12.")
    assert (await talk.say("There are 6 shelves.", turn("condition"))).decision == ("restart", "new_condition")
    assert ("Do come." in seen(), "Perhaps" in seen()) == (True, False)


async def test_no_call_is_made_within_a_tool_loop(start_proxy, upstream):
    chat = Paced(
        await start_proxy(shape=None), "chat", None, {}, {"tools": [{"type": "function", "function": {"name": "ls"}}]}
    )
    await chat.say("List my files.", turn("goal"), calling("ls"))
    await chat.tool_result("a.txt", reply=calling("ls", "call_2"))
    assert upstream.analysed == []
    await chat.tool_result("b.txt", "call_2", "Two files.")
    assert ["segments" in shown for shown in shown_to(upstream)] == [True, False]


async def test_a_late_failure_is_marked_on_its_turn_and_reported_with_the_next(talk):
    async def down(request, body):
        return web.json_response({"error": {"message": "Out of credit."}}, status=402)

    await talk.say("Write an invitation. We are 12 guests.", DRAFT)
    assert (await talk.say("Sorry, 9 guests.", down)).degraded is None
    record = (await talk.turns())[-1]
    assert (record["degraded"], "Out of credit." in record["failure"]) == ("analyst_unavailable", True)
    talk.proxy.upstream.turn_readings.append(CORRECTION)
    assert (await talk.say("Warmer.", turn("revision"))).degraded == "analyst_unavailable"


async def test_a_turn_that_defeats_the_analyst_twice_does_not_hold_up_the_rest(talk):
    await talk.say("How many jars?", turn("goal", shape="problem"))
    assert (await talk.say("Gibberish follows here.", "nonsense")).degraded == "analyst_invalid"
    talk.proxy.upstream.turn_readings.append("nonsense")
    heard = await talk.say("There are 6 shelves.", turn("condition"))
    assert (heard.decision, heard.degraded, await talk.shape()) == (("pass", "none"), None, "dialogue")
    assert [item["sorted"] for item in (await talk.ledger())["confirmed"]] == [True, False, True]


@pytest.mark.parametrize(
    ("module", "name", "cause"), [(apply_turn, "link", "analyst_invalid"), (brief, "lay_out", "internal")]
)
async def test_a_fault_in_applying_or_rendering_costs_only_help(chat, upstream, monkeypatch, module, name, cause):
    await chat.say("How many jars?", turn("goal"))
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    heard = await chat.say("There are 6 shelves.", turn("condition"), "54.")
    assert (heard.text, heard.degraded, upstream.prompt) == ("54.", cause, chat.messages[:-1])


async def test_past_the_budget_turns_pass_unread_and_marked(start_proxy, upstream):
    chat = (await start_proxy(analyst_budget_tokens=1)).conversation()
    await chat.say("How many jars?", turn("goal"))
    heard = await chat.say("There are 6 shelves.")
    assert (heard.decision, heard.degraded, len(upstream.analysed)) == (("pass", "none"), "analyst_budget", 1)


async def test_the_providers_count_corrects_the_estimate(start_proxy):
    async def counting(request, body):
        whole = completion({"role": "assistant", "content": "Noted."}, body)
        return web.json_response(whole | {"usage": {"prompt_tokens": len(body["messages"][0]["content"])}})

    chat = (await start_proxy(shape="dialogue", context_window=2000)).conversation(max_tokens=100)
    table = "```\n" + "1,2,3,4,5\n" * 220 + "```"
    assert (await chat.say(table, turn("material"), counting)).degraded is None
    assert (await chat.say("Sum it.", turn("goal"))).degraded == "over_budget"
    assert (await chat.proxy.get(f"{chat.path}/turns"))["turns"][0]["tokens"]["received"] == pytest.approx(
        2200, rel=0.02
    )


async def test_a_command_counts_among_several_messages_and_after_a_tool_result(chat):
    await chat.say("Find a hotel.", turn("goal"))
    chat.messages.append({"role": "user", "content": "/restart"})
    assert (await chat.say("Again, please.", None, calling("look"))).decision == ("restart", "requested")
    chat.messages.append({"role": "tool", "tool_call_id": "call_1", "content": "The Bristol"})
    assert (await chat.say("/restart It must be quiet.", turn("condition"))).decision == ("pass", "tool_loop")
    assert (await chat.say("Go on.")).decision == ("restart", "requested")
    assert "It must be quiet." in await chat.texts()


async def test_a_fault_in_recording_does_not_cost_the_answer(chat, monkeypatch):
    monkeypatch.setattr("givens.service.turn.record.enter", lambda *_: 1 / 0)
    heard = await chat.say("How many jars?", turn("goal"), "54.")
    assert (heard.text, heard.degraded) == ("54.", "internal")


async def test_a_late_reading_does_not_undo_an_edit_that_came_after_its_turn(talk):
    await talk.say("Write an invitation. We are 12 guests.", DRAFT)
    item = (await talk.ledger())["confirmed"][-1]["id"]
    hasty = talk.proxy.conversation(stream=True)
    hasty.messages = talk.messages
    reading, asked, go = held(turn("condition", corrects=[("12 guests", "*", "")]))
    await hasty.say("Forget the number.", reading)
    await asked.wait()
    await talk.proxy.request("PATCH", f"{talk.path}/items/{item}", {"text": "We are 20 guests."})
    go.set()
    await talk.until_read()
    assert "We are 20 guests." in await talk.texts()


async def test_turns_that_are_read_in_batches_stay_with_the_goal_of_their_time(talk, upstream):
    for number in range(18):
        talk.messages.append({"role": "user", "content": " ".join(f"Fact {number}-{n} holds." for n in range(10))})
        talk.messages.append({"role": "assistant", "content": f"Noted {number}."})
    upstream.turn_readings.extend([turn("condition", goal="new"), *[turn("condition")] * 20])
    await talk.say("Sum it up.")

    current = [item["text"] for item in (await talk.ledger())["confirmed"] if item["goal"] == "g2"]
    assert {f"Fact {number}-0 holds." for number in range(3, 18)} <= set(current)

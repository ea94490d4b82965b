"""Less waiting: the speculative answer, and turns that need no analyst."""

import asyncio
import json

import pytest

from tests.support.operations import Held, until
from tests.support.upstream import calling, turn

TOOLS = [{"type": "function", "function": {"name": "time", "parameters": {"type": "object"}}}]


@pytest.fixture
async def chat(start_proxy):
    return (await start_proxy(speculate=True)).conversation()


def turns_read(upstream):
    return sum("segments" in json.loads(body["messages"][-1]["content"]) for body in upstream.analysed)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_the_answer_starts_while_the_analyst_reads_and_is_held_until_the_decision(chat, upstream, stream):
    reading = Held(turn("goal"))
    asking = asyncio.create_task(chat.say("Name a colour.", reading.answer, "Blue.", stream=stream))
    await until(lambda: reading.asked and upstream.answered)
    assert not (await asyncio.wait([asking], timeout=0.1))[0]

    reading.released.set()
    assert ((await asking).text, len(upstream.answered)) == ("Blue.", 1)


async def test_a_block_cancels_the_guess_and_none_of_it_reaches_the_client(chat):
    reading, guess = Held(turn("goal", missing=["Which city?"])), Held("Booked Rome.")
    asking = asyncio.create_task(chat.say("Book a hotel.", reading.answer, guess.answer))
    await until(lambda: guess.asked)
    reading.released.set()

    assert (await asyncio.wait_for(asking, 20)).decision == ("block", "prerequisites")
    await until(lambda: guess.cancelled)


async def test_a_restart_drops_the_guess_and_the_next_guess_uses_the_new_view(chat, upstream):
    await chat.say("Plan a trip.", turn("goal"), "Fly to Rome.")
    reading = Held(turn("condition"))
    upstream.replies.extend(["A patched plan.", "A fresh plan."])
    asking = asyncio.create_task(chat.say("No flying.", reading.answer))
    await until(lambda: len(upstream.answered) == 2)
    reading.released.set()

    heard = await asking
    assert (heard.decision, heard.text) == (("restart", "new_condition"), "A fresh plan.")
    await chat.say("Thanks.", turn("remark", wants="talk"))
    assert len(upstream.answered) == 4
    assert "Rome" not in str(upstream.prompt)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"speculate": True}, {"tools": TOOLS}),
        ({"speculate": True, "policy": {"prerequisites": [{"name": "id", "question": "Which order?"}]}}, {}),
    ],
    ids=["by default", "with tools", "behind a declared prerequisite"],
)
async def test_nothing_is_started_early(start_proxy, upstream, settings, options):
    chat, reading = (await start_proxy(**settings)).conversation(**options), Held(turn("goal"))
    asking = asyncio.create_task(chat.say("Cancel my order.", reading.answer))
    await until(lambda: reading.asked)
    await asyncio.sleep(0.1)
    assert upstream.answered == []
    reading.released.set()
    await asking


async def test_a_tool_result_a_repeat_and_a_bare_command_are_not_read(proxy, upstream):
    chat = proxy.conversation(tools=TOOLS)
    await chat.say("What time is it?", turn("goal"), calling("time"))
    chat.messages.pop()
    await chat.send(reply=calling("time"))
    await chat.tool_result("Noon")
    await chat.say("/ledger")
    assert turns_read(upstream) == 1

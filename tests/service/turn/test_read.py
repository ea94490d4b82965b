"""Failure costs help, never the answer."""

import asyncio

import pytest
from aiohttp import web
from inline_snapshot import snapshot

from tests.support.upstream import turn


async def down(request, body):
    return web.json_response({"error": {"message": "Down."}}, status=500)


async def slow(request, body):
    await asyncio.sleep(60)


FAILURES = {
    "down": (down, "analyst_unavailable"),
    "slow": (slow, "analyst_timeout"),
    "prose": ("As an assistant, I love stones.", "analyst_invalid"),
    "cut off": ('{"labels": [{"segment": "i2", "kind": "go', "analyst_invalid"),
    "unknown ids": ({"labels": [{"segment": "i999", "kind": "goal"}]}, "analyst_invalid"),
}


@pytest.mark.parametrize(("failure", "cause"), FAILURES.values(), ids=FAILURES)
async def test_the_request_is_answered_unchanged_and_marked(start_proxy, upstream, failure, cause):
    chat = (await start_proxy(analyst_timeout=0.3 if failure is slow else 20)).conversation()
    heard = await chat.say("What do my stones weigh?", failure, "A lot.")
    assert (heard.text, heard.decision, heard.degraded) == ("A lot.", ("pass", "none"), cause)
    assert upstream.prompt == chat.messages[:-1]
    [item] = (await chat.ledger())["confirmed"]
    assert (item["text"], item["sorted"]) == ("What do my stones weigh?", False)


async def test_unread_text_is_read_with_the_next_turn(chat, upstream, seen):
    await chat.say("I have 80 stones of 75 pounds. What do they weigh?", turn("condition", "goal"))
    assert (await chat.say("Sorry, 60 pounds.", down)).decision == ("pass", "none")
    upstream.turn_readings.append(turn("condition", corrects=[("80 stones", "75", "60")]))
    heard = await chat.say("Give it in kilos.", turn("condition"))
    assert (heard.decision, heard.degraded) == (("restart", "conflict"), None)
    assert seen() == snapshot(
        """\
[user] I have 80 stones of 60 pounds. Give it in kilos. What do they weigh?

Take every point above into account.\
"""
    )


async def test_a_requested_restart_carries_unread_words_and_drops_no_reply_that_nobody_has_read(chat, seen):
    await chat.say("What do my stones weigh?", down, "6000 pounds.")
    heard = await chat.say("/restart I have 80 of them.", down)
    assert (heard.decision, heard.degraded) == (("restart", "requested"), "analyst_unavailable")
    assert seen() == snapshot("""\
[user] What do my stones weigh?
[assistant] 6000 pounds.
[user] I have 80 of them.\
""")


async def test_a_declared_prerequisite_still_holds(start_proxy, upstream):
    chat = (await start_proxy(policy={"prerequisites": [{"name": "day", "question": "Which day?"}]})).conversation()
    heard = await chat.say("Book a table on Monday.", down)
    assert (heard.decision, heard.degraded) == (("block", "prerequisites"), "analyst_unavailable")
    assert upstream.answered == []


async def test_a_found_prerequisite_does_not_hold_a_turn_that_may_have_answered_it(chat):
    await chat.say("Plan a dinner.", turn("goal", missing=["For how many?"]))
    assert (await chat.say("Six.", down)).decision == ("pass", "none")


async def test_a_reading_that_comes_with_a_retry_does_not_reach_the_branch_of_the_first_reply(chat):
    await chat.say("I live in Lyon. Suggest a trip.", down, "Annecy.")
    await chat.say("I moved to Oslo.", turn("condition", "goal", "condition", corrects=[("Lyon", "*", "")]), "Drøbak.")
    first = list(chat.messages)
    del chat.messages[1:]
    await chat.send(turn("standing", "goal"), "Vienne.")
    chat.messages = first
    await chat.say("Thanks.")
    assert await chat.texts("withdrawn") == ["I live in Lyon."]

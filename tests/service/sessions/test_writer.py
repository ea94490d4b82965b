"""Another writer changes the session while a model is at work."""

import asyncio
import json

from aiohttp import web

from tests.support.upstream import completion, turn


def after(action, content):
    """A model call during which `action` happens. `content` is its text, or a reading of the turn."""

    async def handle(request, body):
        await action()
        text = content if isinstance(content, str) else json.dumps(content(json.loads(body["messages"][-1]["content"])))
        return web.json_response(completion({"role": "assistant", "content": text}, body))

    return handle


def adding(chat, text):
    return lambda: chat.proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": text})


async def test_an_edit_during_the_analysts_call_loses_neither_the_edit_nor_the_reading(chat, seen):
    await chat.say("Plan a dinner. We are six.", turn("goal", "condition"))
    correction = turn("condition", corrects=[("six", "*", "")])
    heard = await chat.say("We are nine.", after(adding(chat, "No nuts."), correction))
    assert (heard.decision, heard.degraded) == (("restart", "edit"), None)
    assert await chat.texts() == ["Plan a dinner.", "We are nine.", "No nuts."]
    assert "six" not in seen()


async def test_an_edit_during_a_restarts_answer_is_still_pending_afterwards(chat, seen):
    await chat.say("Plan a dinner.", turn("goal"))
    await chat.say("We are six.", turn("condition"), after(adding(chat, "No nuts."), "Walnut cake."))
    assert (await chat.say("Go on.")).decision == ("restart", "edit")
    assert ("No nuts." in seen(), "Walnut" in seen()) == (True, False)


async def test_one_request_sent_twice_at_once_is_one_turn(proxy):
    barrier = asyncio.Barrier(2)
    chats = [proxy.conversation(), proxy.conversation()]
    await asyncio.gather(*(chat.say("Plan a dinner.", after(barrier.wait, turn("goal"))) for chat in chats))
    assert await chats[0].texts() == ["Plan a dinner."]
    assert (await proxy.get("/api/stats"))["turns"] == 1


async def test_a_replica_that_served_the_last_turn_sees_an_edit_made_on_another(start_proxy, tmp_path, seen):
    first, second = [await start_proxy(database=f"sqlite:///{tmp_path}/shared.db") for _ in range(2)]
    chat = first.conversation()
    await chat.say("Plan a dinner.", turn("goal"))
    await second.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "No nuts."})
    assert (await chat.say("Go on.")).decision == ("restart", "edit")
    assert "No nuts." in seen()

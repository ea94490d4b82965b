"""Shadow mode, and rolling out to a share of sessions."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.support.requests import asking, turns_of
from tests.support.speakers import SPEAKERS, STATEFUL, ChatSpeaker
from tests.support.upstream import CHAT, calling, completion, turn

USERS = SPEAKERS | STATEFUL


@pytest.mark.parametrize("name", USERS)
async def test_it_waits_for_no_analyst_changes_nothing_and_records_what_it_would_have_done(start_proxy, upstream, name):
    proxy, may_read = await start_proxy(mode="shadow"), asyncio.Event()

    async def late(request, body):
        await may_read.wait()
        reading = turn("goal", missing=["Where to?"], shape="problem")(json.loads(body["messages"][-1]["content"]))
        return web.json_response(completion({"role": "assistant", "content": json.dumps(reading)}, body))

    user = USERS[name](proxy, stream=True)
    assert await user.say("Plan a trip.", late, "To Lyon!") == "To Lyon!"
    session = user.headers["x-session-id"]
    await user.say("To Oslo.", turn("condition"))
    assert (user.decision, user.headers["x-session-id"]) == (("pass", "bypass"), session)
    assert upstream.context[1:] == [("user", "Plan a trip."), ("assistant", "To Lyon!"), ("user", "To Oslo.")]

    may_read.set()
    turns = await turns_of(proxy, 2, session)
    assert [(turn["mode"], turn["action"]) for turn in turns] == [("shadow", "block"), ("shadow", "restart")]
    stats = await proxy.get("/api/stats")
    assert (stats["blocks"], stats["restarts"], len(upstream.answered)) == (0, 0, 2)


async def test_it_holds_no_tool_call_and_no_declared_prerequisite(start_proxy, upstream):
    policy = {"tools": {"book": "strict"}, "prerequisites": [{"name": "day", "question": "Which day?"}]}
    user = ChatSpeaker(await start_proxy(mode="shadow", policy=policy), stream=True, tools=True)
    await user.say("Book a room.", reply=calling("book", city="Paris"))
    assert user.calls == [("call_1", "book")]


@pytest.mark.parametrize("name", SPEAKERS)
async def test_a_sampled_restart_also_gets_the_answer_that_the_brief_would_have_had(start_proxy, upstream, name):
    proxy = await start_proxy(mode="shadow", shadow_sample=1)
    user = SPEAKERS[name](proxy, headers={"x-session-id": "chat"})
    await user.say("Plan a trip.", turn("goal"), "To Lyon!")
    await turns_of(proxy, 1)
    upstream.replies.extend(["Lyon, for two.", "From the brief."])
    assert await user.say("For two.", turn("condition")) == "Lyon, for two."

    assert [turn["shadow_answer"] for turn in await turns_of(proxy, 2)] == [None, "From the brief."]
    assert [role for role, _ in upstream.context] == ["system", "user"]


async def test_a_share_of_sessions_is_enforced_and_raising_it_moves_none_back(start_proxy):
    async def enforced(proxy):
        sessions = set()
        for name in map(str, range(16)):
            answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT), headers={"x-session-id": name})
            sessions |= {name} if answer.headers["x-givens-reason"] != "bypass" else set()
        return sessions

    few, most = [await enforced(await start_proxy(enforce_share=share)) for share in (0.25, 0.75)]
    assert set() < few < most
    assert len(few) < 8 < len(most) < 16


async def test_a_session_with_no_id_stays_on_its_side_of_the_share(start_proxy):
    proxy = await start_proxy(enforce_share=0.5)
    for number in range(6):
        user, reasons = ChatSpeaker(proxy), set()
        for text in (f"Tell me about {number}.", "Go on."):
            await user.say(text)
            reasons.add(user.decision[1] == "bypass")
        assert len(reasons) == 1


async def test_a_found_question_that_would_have_given_way_is_not_counted_again(start_proxy):
    proxy = await start_proxy(mode="shadow", policy={"max_blocks": 2})
    talk = proxy.conversation()
    for number, text in enumerate(("Plan a party.", "It is for Ada.", "She likes jazz.", "And cake."), 1):
        await talk.say(text, turn("goal" if number == 1 else "condition", missing=["When is it?"]))
        turns = await turns_of(proxy, number, "chat")

    assert [one["action"] for one in turns].count("block") == 2

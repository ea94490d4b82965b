"""What is special to Anthropic's Messages API: its blocks, its cache marks and its key."""

import json

from tests.support.requests import asking
from tests.support.speakers import MessagesSpeaker
from tests.support.upstream import CHAT, calling, turn

MARK = {"cache_control": {"type": "ephemeral"}}


def text(words, **more):
    return {"type": "text", "text": words} | more


async def test_a_restart_keeps_attachments_and_the_system_blocks(proxy, upstream):
    attachments = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
        {"type": "image", "source": {"type": "file", "file_id": "file_1"}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AA"}, "title": "a"},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Notes"}},
    ]
    system = [text("Be brief.", **MARK)]
    user = MessagesSpeaker(proxy, system=system)
    await user.say([*attachments, text("Describe these.")], turn("goal"))
    await user.say("In French.", turn("condition"))

    (brief,) = upstream.prompt
    assert (upstream.answered[-1]["system"], brief["content"][:-1]) == (system, attachments)


async def test_thinking_is_kept_through_a_tool_loop_and_dropped_by_a_restart(proxy, upstream):
    user = MessagesSpeaker(proxy, stream=True, tools=True)
    await user.say("I need a room.", turn("goal"))
    await user.say("In Oslo.", turn("condition"), calling("book", city="Oslo") | {"reasoning": "Hm."})
    view = upstream.prompt
    await user.answer_calls("Room 12")
    assert upstream.prompt == [*view, *user.history[-3:-1]]
    assert upstream.prompt[-2]["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "signed"}

    await user.say("/restart")
    assert b"thinking" not in upstream.raw[-1]
    assert ("call", "book") in upstream.context


async def test_text_beside_a_tool_result_is_kept_and_read_with_the_next_turn(start_proxy, upstream):
    user = MessagesSpeaker(await start_proxy(policy={"always_wait": True}), tools=True)
    await user.say("Book a room in Oslo.", turn("goal"), calling("book", city="Oslo"))
    user.history += user.results("Room 12")
    user.history[-1]["content"].append(text("It must be quiet."))
    await user.send()
    assert (user.decision, upstream.prompt) == (("pass", "tool_loop"), user.history[:-1])

    await user.say("Go on.", turn("condition", "remark"))
    shown = [json.loads(body["messages"][-1]["content"]) for body in upstream.analysed]
    assert any("It must be quiet." in each.get("segments", {}).values() for each in shown)
    await user.say("/restart")
    assert ("user", "It must be quiet.") in upstream.context


async def test_a_moving_cache_mark_follows_the_end_of_the_view_and_does_not_pile_up(proxy, upstream):
    user, sessions = MessagesSpeaker(proxy, tools=True), set()

    async def send(message, *script):
        user.history = json.loads(json.dumps(user.history).replace(f", {json.dumps(MARK)[1:-1]}", ""))
        user.history.append({"role": "user", "content": [message | MARK]})
        await user.send(*script)
        sessions.add(user.headers["x-session-id"])
        assert upstream.raw[-1].count(b"cache_control") == 1
        assert "cache_control" in upstream.prompt[-1]["content"][-1]

    await send(text("Book a room in Oslo."), turn("goal"), calling("book", city="Oslo"))
    await send(user.results("Room 12")[0]["content"][0])
    await send(text("/restart"))
    assert user.decision == ("restart", "requested")
    await send(text("Thanks."), turn("remark", wants="talk"))
    assert len(sessions) == 1


async def test_the_clients_key_goes_on_in_the_header_that_it_came_in(proxy, upstream):
    for headers in ({"x-api-key": "sk-test"}, {"authorization": "Bearer token"}):
        await proxy.request("POST", "/v1/messages", asking("messages"), headers=headers | {"anthropic-beta": "new"})
        sent = upstream.headers[-1]
        assert {name: sent[name] for name in ("x-api-key", "authorization") if name in sent} == headers
        assert sent["anthropic-beta"] == "new"


async def test_translation_carries_the_options_and_the_key(proxy, upstream):
    upstream.speaks = {CHAT}
    choice = {"type": "tool", "name": "book", "disable_parallel_tool_use": True}
    user = MessagesSpeaker(proxy, tools=True, tool_choice=choice, stop_sequences=["END"])
    await user.say([text("Book a room in Oslo.", **MARK)], reply=calling("book", city="Oslo"))

    assert upstream.answered[-1] == {
        "model": "model",
        "max_tokens": 100,
        "stop": ["END"],
        "tools": [{"type": "function", "function": {"name": "book", "parameters": user.tool["input_schema"]}}],
        "tool_choice": {"type": "function", "function": {"name": "book"}},
        "parallel_tool_calls": False,
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Book a room in Oslo."}],
    }
    assert upstream.headers[-1]["authorization"] == "Bearer sk-test"
    assert (user.last.content[0].input, user.last.usage.input_tokens) == ({"city": "Oslo"}, 11)

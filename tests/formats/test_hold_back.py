"""On a pass before any restart, no byte changes in either direction."""

import json
import random
from itertools import pairwise

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from givens.formats.anthropic.format import MessagesFormat
from givens.formats.hold_back import HoldBack
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_responses.format import ResponsesFormat
from tests.support.requests import PATHS, TOOLS, asking, dripping, mutated
from tests.support.speakers import SPEAKERS
from tests.support.upstream import FakeUpstream, calling, turn

WIRES = [ChatFormat(), ResponsesFormat(), MessagesFormat()]
REPLY = calling("book", city="Oslo") | {"content": "Grüße, 東京 🙂", "reasoning": "Hm."}
MODES = ("enforce", "shadow", "off")


def stream_of(upstream, path, line_end=b"\n"):
    events = b"".join(upstream.events(path, REPLY, {"model": "model"}))
    raw = events.replace(rb"\u00fc", "ü".encode()).replace(rb"\u6771", "東".encode())
    return (b": keep-alive\n\n" + raw).replace(b"\n", line_end)


def cut(data, places):
    edges = sorted({0, len(data), *(place % len(data) for place in places)})
    return [data[start:end] for start, end in pairwise(edges)]


def released(stream, chunks):
    for chunk in (*chunks, None):
        stream.feed(chunk)
    return stream.release()


@pytest.mark.parametrize("path", PATHS)
async def test_both_sides_get_the_bytes_that_the_other_sent(proxy, upstream, path):
    chance = random.Random(1)
    whole = json.dumps(upstream.formats[path].whole(REPLY, {"model": "model"}) | {"novel": 1.10}, indent=3).encode()

    async def at_once(request, body):
        return web.Response(body=whole, content_type="application/json", headers={"x-ratelimit-remaining": "7"})

    for mode in MODES:
        for line_end in (None, b"\n", b"\r\n"):
            body = asking(path, "Oslo \0 \ud800", stream=bool(line_end), tools=TOOLS[path], metadata={"n": 2**70})
            raw, reply = json.dumps(body, indent=1).encode(), stream_of(upstream, path, line_end) if line_end else whole
            chunks = cut(reply, chance.sample(range(len(reply)), 40))
            upstream.replies.append(dripping(chunks, headers={"x-ratelimit-remaining": "7"}) if line_end else at_once)

            answer = await proxy.request("POST", f"/v1/{path}?beta=true", data=raw, headers={"x-givens-mode": mode})

            assert (upstream.raw[-1], answer.body) == (raw, reply), (mode, line_end)
            assert answer.headers["x-ratelimit-remaining"] == "7"
            assert "x-givens-degraded" not in answer.headers
            assert any(request.path_qs == f"/v1/{path}?beta=true" for request in upstream.requests[-3:])


@pytest.mark.parametrize("wire", WIRES, ids=PATHS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 10**4)), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans(), st.booleans())
def test_a_stream_is_read_and_passed_on_alike_however_it_is_cut(wire, places, line_end, holds_calls, bytewise):
    data, stream = stream_of(FakeUpstream(), wire.path, line_end), HoldBack(wire, {}, holds_calls=holds_calls)

    early = released(stream, cut(data, range(len(data)) if bytewise and not places else places))

    assert early + b"".join(stream.end()) == data
    assert (b"book" in early) != holds_calls
    reply = stream.reply
    assert (reply.complete, reply.choices[0]["content"]) == (True, REPLY["content"])
    assert json.loads(reply.choices[0]["tool_calls"][0]["function"]["arguments"]) == {"city": "Oslo"}


@pytest.mark.parametrize("wire", WIRES, ids=PATHS)
def test_a_mangled_stream_is_still_passed_on_whole(wire):
    chance = random.Random(2)
    events = FakeUpstream().events(wire.path, REPLY, {"model": "model"})
    payloads = [json.loads(event.partition(b"data: ")[2]) for event in events if b"{" in event]
    for _ in range(200):
        data = b"".join(b"data: %b\n\n" % json.dumps(mutated(payload, chance)).encode() for payload in payloads)
        passed, held = HoldBack(wire, {}, holds_calls=True), HoldBack(wire, {}, holds_calls=True)
        assert released(passed, [data]) + b"".join(passed.end()) == data
        released(held, [data])
        if held.holding:
            assert b"Which?" in b"".join(held.end_asking("Which?"))


@pytest.mark.parametrize("name", SPEAKERS)
@pytest.mark.parametrize("restarted", [False, True], ids=["own", "view"])
async def test_over_ten_turns_each_prompt_starts_with_the_one_before(proxy, upstream, name, restarted):
    user = SPEAKERS[name](proxy)
    if restarted:
        await user.say("Answer in German.", turn("standing"))
        await user.say("/restart")
        assert user.decision == ("restart", "requested")
    for number in range(10):
        await user.say(f"Tell me more, part {number}.", turn("remark", wants="talk"))
        assert user.decision == ("pass", "none")

    prompts = [json.dumps(body.get("messages") or body["input"])[:-1] for body in upstream.answered[-10:]]
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))

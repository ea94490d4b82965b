"""The upstream fails, or the client hangs up."""

import asyncio
import socket

import anthropic
import openai
import pytest
from openai.types.responses import ResponseErrorEvent

from givens.formats import sse
from givens.formats.openai_responses.format import ResponsesFormat
from givens.service.errors import RefusedError
from tests.support.requests import PATHS, TOOLS, asking, dripping, drop_connection, failing, turns_of
from tests.support.speakers import SPEAKERS
from tests.support.upstream import CHAT, calling

SDK_ERRORS = (openai.APIError, anthropic.APIError)
WAYS = [*((name, False) for name in SPEAKERS), ("responses", True), ("messages", True)]
each_way = pytest.mark.parametrize(("name", "translated"), WAYS)


def beginning(upstream, path):
    events = upstream.events(path, {"content": "A long answer, of which the end is lost."}, {"model": "model"})
    return events[:5]


@each_way
async def test_an_error_status_arrives_with_its_message_and_its_limits(proxy, upstream, name, translated):
    upstream.speaks = {CHAT} if translated else upstream.speaks
    limits = {"retry-after": "30", "x-ratelimit-remaining-tokens": "0"}
    for mode, stream in (("enforce", False), ("enforce", True), ("shadow", True), ("off", True)):
        user = SPEAKERS[name](proxy, stream=stream, headers={"x-givens-mode": mode})
        with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow down") as raised:
            await user.say("Hi", reply=failing(429, limits, "Slow down."))
        assert {name: raised.value.response.headers[name] for name in limits} == limits


@each_way
async def test_a_stream_that_breaks_off_ends_in_an_error_and_is_not_retried(start_proxy, upstream, name, translated):
    proxy, speaker = await start_proxy(retries=2), SPEAKERS[name]
    upstream.speaks = {CHAT} if translated else upstream.speaks
    chunks = beginning(upstream, CHAT if translated else speaker.path)
    cases = [("enforce", drop_connection), ("enforce", None), ("shadow", drop_connection), ("off", drop_connection)]
    for number, (mode, then) in enumerate(cases, 1):
        user = speaker(proxy, stream=True, headers={"x-givens-mode": mode, "x-session-id": f"s{number}"})
        with pytest.raises(SDK_ERRORS, match="upstream"):
            await user.say("Hi", reply=dripping(chunks, then))
        assert len(upstream.answered) == number
    assert [turn["outcome"] for turn in await turns_of(proxy, 1, "s1")] == ["cut_off"]


@each_way
async def test_the_upstreams_own_error_event_reaches_the_client(proxy, upstream, name, translated):
    upstream.speaks = {CHAT} if translated else upstream.speaks
    error = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Too busy"}}\n\n'
    user = SPEAKERS[name](proxy, stream=True)
    with pytest.raises(SDK_ERRORS, match="Too busy"):
        await user.say("Hi", reply=dripping([*beginning(upstream, CHAT if translated else user.path), error]))


@each_way
async def test_hanging_up_cancels_the_call_and_the_turn_is_stored_as_cut_off(proxy, upstream, name, translated):
    upstream.speaks = {CHAT} if translated else upstream.speaks
    path, cancelled = SPEAKERS[name].path, asyncio.Event()

    async def linger(request):
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    for mode in ("enforce", "off"):
        cancelled.clear()
        upstream.replies.append(dripping(beginning(upstream, CHAT if translated else path), linger))
        headers = {"x-session-id": "chat", "x-givens-mode": mode}
        async with proxy.http.post(f"{proxy.url}/v1/{path}", json=asking(path, stream=True), headers=headers) as answer:
            await answer.content.readuntil(b"A lon")
            answer.close()
        await asyncio.wait_for(cancelled.wait(), 10)
    assert [turn["outcome"] for turn in await turns_of(proxy, 1)] == ["cut_off"]


@pytest.mark.parametrize("path", PATHS)
async def test_a_stream_that_fails_within_a_gated_call_gives_an_error_and_no_call(proxy, upstream, path):
    events = upstream.events(path, calling("book", "call_unchecked", city="Paris"), {"model": "model"})
    failed = events[-1].replace(b"response.completed", b"response.failed")
    for ending, then in (([], None), ([], drop_connection), *[([failed], None)] * (path == "responses")):
        upstream.replies.append(dripping([*events[:3], *ending], then))
        answer = await proxy.request("POST", f"/v1/{path}", asking(path, stream=True, tools=TOOLS[path]))
        assert b"upstream_broke_off" in answer.body.split(b"\n\n")[-2]
        assert b"call_unchecked" not in answer.body


async def test_an_unreachable_upstream_is_named_in_one_sentence(start_proxy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        proxy = await start_proxy(upstream=url)
        for path in (*PATHS, "embeddings"):
            for mode in ("enforce", "off"):
                answer = await proxy.request("POST", f"/v1/{path}", asking(path), headers={"x-givens-mode": mode})
                assert (answer.status, answer.json["error"]["message"]) == (502, f"Cannot reach the upstream at {url}.")


def test_a_made_up_error_event_is_of_the_sdks_type():
    event = ResponsesFormat().follow({}).end_broken(RefusedError(502, "upstream_broke_off", "It broke."))
    assert ResponseErrorEvent.model_validate_json(sse.data_of(event)).code == "upstream_broke_off"

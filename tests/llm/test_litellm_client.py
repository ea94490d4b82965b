"""Providers that are not OpenAI-compatible, played by local servers in Anthropic's and Gemini's formats."""

import asyncio
import json
import sys
from pathlib import Path

import openai
import pytest

from givens.llm import litellm_client
from tests.support.requests import asking, dripping, drop_connection, failing
from tests.support.speakers import ChatSpeaker, MessagesSpeaker, ResponsesSpeaker
from tests.support.stories import block_restart_pass, tool_loop_then_restart
from tests.support.upstream import ANALYST, CHAT, FakeUpstream

FORMATS = {"anthropic": "messages", "gemini": "gemini"}
pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")
each_provider = pytest.mark.parametrize("provider", FORMATS)


@pytest.fixture(scope="module", autouse=True)
def imported():
    """Ahead of the tests, so that it does not count against the analyst's deadline."""
    litellm_client._litellm()


@pytest.fixture
async def served(start_proxy, upstream, provider):
    upstream.speaks = {FORMATS[provider]}
    there = {"provider": provider, "url": upstream.url, "key": "own-key"}
    # LiteLLM sends a system prompt as such only to a Gemini model that it knows.
    answering = there | {"model": "gemini-3.8-flash"} if provider == "gemini" else there
    return await start_proxy(models={"model": answering, ANALYST: there})


@each_provider
@pytest.mark.parametrize(("speaker", "stream"), [(ChatSpeaker, False), (ChatSpeaker, True), (ResponsesSpeaker, True)])
async def test_a_conversation_and_its_analyst_run_on_the_provider(served, upstream, speaker, stream):
    await block_restart_pass(speaker(served, stream=stream), upstream)
    await tool_loop_then_restart(speaker(served, stream=stream, tools=True), upstream)
    for request in upstream.requests:
        assert "own-key" in str(request.headers)
        assert "sk-test" not in str(request.headers)


@pytest.mark.parametrize("provider", ["gemini"])
async def test_an_anthropic_client_reaches_gemini(served, upstream):
    await tool_loop_then_restart(MessagesSpeaker(served, stream=True, tools=True), upstream)


@pytest.mark.parametrize("how", ["upstream", "prefix"])
async def test_an_anthropic_client_needs_only_a_server_that_speaks_messages(start_proxy, upstream, monkeypatch, how):
    upstream.speaks, prefix = {"messages"}, "anthropic/" * (how == "prefix")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("ANTHROPIC_API_BASE", upstream.url)
    proxy = await start_proxy(upstream=None if prefix else upstream.url, analyst_model=prefix + ANALYST)

    await block_restart_pass(MessagesSpeaker(proxy, stream=True, model=f"{prefix}model"), upstream)
    assert {body["model"] for body in upstream.answered} == {"model"}
    assert all("sk-test" in str(request.headers) for request in upstream.requests)


@each_provider
async def test_a_providers_failure_keeps_its_status_and_a_broken_stream_ends_in_an_error(served, upstream, provider):
    for stream in (False, True):
        with pytest.raises(openai.RateLimitError, match="Slow down") as raised:
            await ChatSpeaker(served, stream=stream).say("Hi", reply=failing(429, {"retry-after": "30"}, "Slow down."))
        assert raised.value.response.headers["retry-after"] == "30"
    assert len(upstream.answered) == 2

    events = upstream.events(FORMATS[provider], {"content": "A long answer that is lost."}, {"model": "model"})
    for then in (drop_connection, None):
        with pytest.raises(openai.APIError):
            await ChatSpeaker(served, stream=True).say("Hi", reply=dripping(events[:4], then))


@each_provider
async def test_a_client_cannot_choose_the_address_the_key_or_a_download(start_proxy, upstream, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "for-the-usual-address")
    proxy = await start_proxy(mode="off", models={"model": {"provider": provider, "url": upstream.url}})
    async with FakeUpstream().serve() as other:
        steering = dict.fromkeys(("api_base", "base_url", "api_key", "mock_response"), other.url)
        steering |= {"headers": {"x-steered": "1"}, "extra_headers": {"x-steered": "1"}, "fallbacks": ["openai/x"]}
        for name, value in steering.items():
            answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, **{name: value}))
            assert (answer.status, answer.json["error"]["param"]) == (400, name)
        assert (await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT))).status == 200
        assert "for-the-usual-address" not in str(upstream.headers[0])

        image = [{"type": "image_url", "image_url": {"url": f"{other.url}/a.png"}}]
        await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, image))
        tools = [{"type": "mcp", "server_url": other.url}]
        assert (await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, tools=tools))).status == 400
        assert other.requests == []

    answer = await proxy.request("POST", "/v1/embeddings", {"model": "model", "input": "x"})
    assert (answer.status, answer.json["error"]["message"]) == (404, "The server of this model has no /v1/embeddings.")


async def test_start_up_and_use_connect_to_nothing_but_the_upstream(upstream):
    program = Path(__file__).with_name("watched_proxy.py")
    process = await asyncio.create_subprocess_exec(
        sys.executable, program, upstream.url, stdout=asyncio.subprocess.PIPE
    )
    report = json.loads((await process.communicate())[0].splitlines()[-1])
    assert report["statuses"] == [200] * 4
    assert report["reached"] == [upstream.url.split("/")[2]]


async def test_an_analyst_at_anthropic_gets_its_instructions_marked_for_the_cache_and_does_not_think(
    start_proxy, upstream
):
    reader = {"provider": "anthropic", "url": upstream.url, "model": "analyst", "key": "sk-ant-test"}
    proxy = await start_proxy(analyst_model="reader", models={"reader": reader}, analyst_timeout=120)
    assert (await proxy.conversation().say("Plan a trip.")).degraded is None
    asked = upstream.analysed[0]
    assert asked["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert asked.get("thinking") in (None, {"type": "disabled"})


@pytest.mark.parametrize("provider", ["openrouter", "mistral", "groq", "deepseek", "xai"])
async def test_a_compatible_provider_gets_its_own_fields_and_cannot_be_steered(start_proxy, upstream, provider):
    proxy = await start_proxy(mode="off", models={"model": {"provider": provider, "url": upstream.url, "key": "own"}})
    async with FakeUpstream().serve() as other:
        own = {"provider": {"zdr": True, "data_collection": "deny"}, "metadata": {"team": "a"}}
        steering = dict.fromkeys(("api_base", "base_url", "api_key", "mock_response"), other.url)
        answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, **own, **steering))
        assert answer.json["choices"][0]["message"]["content"] == "Reply 1"
        assert {name: upstream.answered[0].get(name) for name in own} == own
        assert (upstream.headers[0]["authorization"], other.requests) == ("Bearer own", [])


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_a_field_that_litellm_would_drop_is_refused_unless_it_changes_nothing(served, upstream):
    for name, value in {"n": 2, "response_format": {"type": "json_object"}, "store": True, "seed": 1}.items():
        answer = await served.request("POST", f"/v1/{CHAT}", asking(CHAT, **{name: value}))
        assert (answer.status, answer.json["error"]["param"]) == (400, name)
    harmless = {"n": 1, "presence_penalty": 0, "store": False, "user": "ana", "metadata": {"a": "b"}, "stop": ["x"]}
    assert (await served.request("POST", f"/v1/{CHAT}", asking(CHAT, **harmless))).status == 200
    assert (upstream.answered[-1]["stop_sequences"], upstream.answered[-1]["metadata"]) == (["x"], {"user_id": "ana"})


async def test_an_analyst_that_always_thinks_is_capped_and_at_the_lowest_effort(start_proxy, upstream):
    reader = {"provider": "anthropic", "url": upstream.url, "model": "claude-opus-5-5", "key": "sk-ant-test"}
    proxy = await start_proxy(analyst_model="reader", models={"reader": reader}, analyst_timeout=120)
    await proxy.conversation().say("Plan a trip.")
    asked = upstream.answered[0]
    assert (asked["model"], asked["output_config"]) == ("claude-opus-5-5", {"effort": "low"})
    assert asked["max_tokens"] < 8000

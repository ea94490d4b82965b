"""The provider inside LiteLLM's library. `tests/programs` has it inside LiteLLM's proxy."""

import asyncio

import pytest
from aiohttp import web

from givens.llm import litellm_client
from tests.support.library import user
from tests.support.operations import Held, until
from tests.support.upstream import turn


@pytest.fixture
def litellm():
    return litellm_client._litellm()


@pytest.fixture
async def ask(litellm, library_settings, monkeypatch):
    from givens.litellm import GivensLLM

    provider = GivensLLM(**{name: value for name, value in library_settings.items() if name != "retries"})
    monkeypatch.setattr(litellm, "custom_provider_map", [{"provider": "givens", "custom_handler": provider}])
    yield lambda **options: litellm.acompletion("givens/gpt-4o", [user("Find a hotel.")], api_key="sk-key", **options)
    await asyncio.gather(*(each.close() for each in provider._async.values()))


async def test_a_call_keeps_its_options_and_is_priced_as_its_model(ask, upstream, litellm):
    response = await ask(max_completion_tokens=50, extra_headers={"X-Team": "blue"})

    sent = upstream.answered[-1]
    assert (sent["max_completion_tokens"], "max_tokens" in sent, upstream.headers[-1]["x-team"]) == (50, False, "blue")
    usage = {"prompt_tokens": response.usage.prompt_tokens, "completion_tokens": response.usage.completion_tokens}
    assert response._hidden_params["response_cost"] == pytest.approx(sum(litellm.cost_per_token("gpt-4o", **usage)))


async def test_a_block_streams_and_a_session_is_named_as_at_the_proxy(ask, upstream):
    upstream.turn_readings.append(turn("goal", missing=["Which city?"]))
    chunks = [chunk.choices[0].delta.content or "" async for chunk in await ask(stream=True)]
    assert "".join(chunks).endswith("Which city?")
    response = await ask(metadata={"headers": {"X-OpenWebUI-Chat-Id": "chat-7", "X-Givens-Mode": "Shadow"}})
    assert (response.givens["session"], response.givens["reason"]) == ("chat-7", "bypass")


async def test_retries_are_left_to_litellm_with_the_providers_advice(ask, upstream, litellm):
    async def busy(*_):
        return web.json_response({"error": {"message": "Slow down."}}, status=429, headers={"retry-after": "1"})

    upstream.replies.append(busy)
    with pytest.raises(litellm.RateLimitError) as refused:
        await ask()
    assert (len(upstream.answered), refused.value.litellm_response_headers["retry-after"]) == (1, "1")


async def test_its_timeout_cancels_the_call(ask, upstream, litellm):
    upstream.replies.append((reply := Held("Never.")).answer)
    with pytest.raises(litellm.Timeout):
        await ask(timeout=0.5)
    await until(lambda: reply.cancelled or not reply.asked)


async def test_a_stream_is_priced_too(ask):
    costs = []

    async def note(call, *_):
        costs.append(call["response_cost"])

    async for _ in await ask(stream=True, success_callback=[note]):
        pass
    await until(lambda: costs)
    assert costs[0] > 0

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from openai import APITimeoutError, AsyncOpenAI

ENDLESS = 49_000


@pytest.fixture
async def one_slot(toy_checkpoint: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> AsyncIterator[AsyncOpenAI]:
    """A server with room for one generation, so that the next starts only when the last has really ended."""
    from givens.llm.local.architecture import Architecture
    from givens.llm.local.convert import convert
    from givens.llm.local.products import best_method
    from givens.llm.local.server import serve

    monkeypatch.setattr("givens.llm.local.engine.MAX_GENERATIONS", 1)
    convert(
        toy_checkpoint,
        Architecture.model_validate_json((toy_checkpoint / "config.json").read_bytes()),
        tmp_path,
        best_method(),
    )
    url: asyncio.Future[str] = asyncio.Future()
    server = asyncio.create_task(serve("toy", tmp_path, port=0, cache_gb=1, on_ready=url.set_result))
    await asyncio.wait([url, server], return_when=asyncio.FIRST_COMPLETED)
    try:
        async with AsyncOpenAI(base_url=url.result(), api_key="unused", max_retries=0, timeout=10) as client:
            yield client
            await ask(client, 2)  # The pipeline complains if it is dropped with a job in it.
    finally:
        server.cancel()
        with suppress(asyncio.CancelledError):
            await server


async def ask(client: AsyncOpenAI, max_tokens: int, **options: Any) -> Any:
    messages = [{"role": "user", "content": "Hi"}]
    return await client.chat.completions.create(model="toy", messages=messages, max_tokens=max_tokens, **options)


async def test_closing_a_stream_cancels_its_generation(one_slot: AsyncOpenAI) -> None:
    async with await ask(one_slot, ENDLESS, stream=True):
        with pytest.raises(APITimeoutError):
            await ask(one_slot, 2, timeout=0.5)
    assert (await ask(one_slot, 2)).usage.completion_tokens == 2


async def test_hanging_up_on_a_whole_reply_cancels_its_generation(one_slot: AsyncOpenAI) -> None:
    with pytest.raises(APITimeoutError):
        await ask(one_slot, ENDLESS, timeout=0.5)
    assert (await ask(one_slot, 2)).usage.completion_tokens == 2


async def test_a_one_token_request_does_not_wait_for_a_slot(one_slot: AsyncOpenAI) -> None:
    async with await ask(one_slot, ENDLESS, stream=True):
        assert (await ask(one_slot, 1)).usage.completion_tokens == 1

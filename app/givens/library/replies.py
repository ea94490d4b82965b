"""What a turn yields, as the OpenAI SDK's types."""

from collections.abc import AsyncGenerator
from typing import Self

from openai.types.chat import ChatCompletion, ChatCompletionChunk

from givens.formats import sse
from givens.formats.base import Body
from givens.formats.errors import reason_in
from givens.service.errors import RefusedError
from givens.service.turn.model import Answer
from givens.service.turn.output import Complete, End, Marks, Output, Start


class Completion(ChatCompletion):
    givens: Marks
    """What Givens did, as the proxy tells it in headers."""


class AsyncStream:
    """Chunks. Leaving it early, by `close` or `async with`, cancels the model's call."""

    def __init__(self, first: Complete | Start, rest: AsyncGenerator[Output, None]) -> None:
        self.givens = first.marks
        """What Givens did. Whether it repaired the reply is known once the stream has ended."""
        self._rest = rest
        self._chunks = self._read(first.answer.body if isinstance(first, Complete) else b"")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ChatCompletionChunk:
        return await anext(self._chunks)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._chunks.aclose()
        await self._rest.aclose()

    async def _read(self, start: bytes) -> AsyncGenerator[ChatCompletionChunk, None]:
        try:
            async for data in sse.data_in(self._events(start)):
                if (payload := sse.payload_of(data)).get("error"):
                    raise _refusal(502, data)
                if payload:
                    yield ChatCompletionChunk.construct(**payload)
        finally:
            await self._rest.aclose()

    async def _events(self, start: bytes) -> AsyncGenerator[bytes, None]:
        yield start
        async for output in self._rest:
            if isinstance(output, End):
                self.givens = output.marks
                yield output.last_event
            elif isinstance(output, bytes):
                yield output


async def result_of(outputs: AsyncGenerator[Output, None], *, stream: bool) -> Completion | AsyncStream:
    """Raises RefusedError for an error status, the provider's included."""
    first = await anext(outputs)
    assert isinstance(first, Complete | Start)
    if stream and (isinstance(first, Start) or (first.answer.status == 200 and sse.is_stream(first.answer.headers))):
        return AsyncStream(first, outputs)
    await outputs.aclose()
    response = _response(first.answer) if isinstance(first, Complete) else {}
    if stream or "choices" not in response:
        wanted = "an event stream" if stream else "a chat completion"
        raise RefusedError(502, "upstream_invalid", f"The upstream's answer is not {wanted}.")
    completion = Completion.construct(**response)
    completion.givens = first.marks
    return completion


def _response(answer: Answer) -> Body:
    if answer.status != 200:
        raise _refusal(answer.status, answer.body)
    return sse.payload_of(answer.body.lstrip())


def _refusal(status: int, content: bytes) -> RefusedError:
    message, code = reason_in(content)
    return RefusedError(status, code or "upstream_error", message or f"The upstream answered with status {status}.")

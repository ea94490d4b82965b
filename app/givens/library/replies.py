"""What a turn yields, as the OpenAI SDK's types."""

from collections import deque
from collections.abc import Mapping
from typing import Self

from openai.types.chat import ChatCompletion, ChatCompletionChunk

from givens.formats import sse
from givens.formats.base import Body
from givens.formats.errors import reason_in
from givens.library.tasks import RunningTurn
from givens.service.errors import RefusedError
from givens.service.turn.model import Answer
from givens.service.turn.output import Complete, End, Marks, Start


class Completion(ChatCompletion):
    givens: Marks
    """What Givens did, as the proxy tells it in headers."""


class AsyncStream:
    """Chunks. Leaving it early, by `close`, `async with` or dropping it, cancels the model's call."""

    def __init__(self, first: Complete | Start, turn: RunningTurn) -> None:
        self.givens = first.marks
        """What Givens did. Whether it repaired the reply is known once the stream has ended."""
        self._turn, self._splitter = turn, sse.Splitter()
        self._events = deque(self._splitter.feed(first.answer.body) if isinstance(first, Complete) else ())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ChatCompletionChunk:
        while await self._has_more():
            data = sse.data_of(self._events.popleft())
            if (payload := sse.payload_of(data)).get("error"):
                await self.close()
                raise _refusal(502, data, {})
            if payload:
                return ChatCompletionChunk.construct(**payload)
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._events.clear()
        self._splitter.rest()
        await self._turn.stop()

    async def _has_more(self) -> bool:
        while not self._events and (output := await self._turn.next()) is not None:
            if isinstance(output, End):
                self.givens, output = output.marks, output.last_event
            assert isinstance(output, bytes)
            self._events += self._splitter.feed(output)
        self._events = self._events or deque(self._splitter.rest())
        return bool(self._events)


async def result_of(turn: RunningTurn, *, stream: bool) -> Completion | AsyncStream:
    """Raises RefusedError for an error status, the provider's included."""
    first = await turn.next()
    assert isinstance(first, Complete | Start)
    if stream and (isinstance(first, Start) or (first.answer.status == 200 and sse.is_stream(first.answer.headers))):
        return AsyncStream(first, turn)
    await turn.stop()
    response = _response(first.answer) if isinstance(first, Complete) else {}
    if stream or "choices" not in response:
        wanted = "an event stream" if stream else "a chat completion"
        raise RefusedError(502, "upstream_invalid", f"The upstream's answer is not {wanted}.")
    completion = Completion.construct(**response)
    completion.givens = first.marks
    return completion


def _response(answer: Answer) -> Body:
    if answer.status != 200:
        raise _refusal(answer.status, answer.body, answer.headers)
    return sse.payload_of(answer.body.lstrip())


def _refusal(status: int, content: bytes, headers: Mapping[str, str]) -> RefusedError:
    message, code = reason_in(content)
    error = RefusedError(status, code or "upstream_error", message or f"The upstream answered with status {status}.")
    error.headers = dict(headers)
    return error

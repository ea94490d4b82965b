"""Carry out one plan: respond in the model's place, or pass on its reply as that is reviewed."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from givens.service.background import running
from givens.service.errors import RefusedError
from givens.service.turn.model import KEEP_ALIVE_SECONDS, Answer, Model, Stream
from givens.service.turn.output import Complete, End, Marks, Output, Start
from givens.service.turn.plan import Hold, Plan, Reply, Respond
from givens.service.turn.review import Reviewer


class Delivery:
    """The reply is stored before its response ends, so that the next request finds it."""

    def __init__(
        self, plan: Plan, model: Model, reviewer: Reviewer, finish: Callable[[Plan, Reply], Awaitable[Plan]]
    ) -> None:
        self._plan, self._model, self._reviewer, self._finish = plan, model, reviewer, finish
        self._recorded: asyncio.Future[Plan] | None = None

    async def run(self) -> AsyncGenerator[Output, None]:
        stream = None
        try:
            if isinstance(self._plan, Respond):
                yield await self._complete(self._model.say(self._plan.text))
            elif isinstance(answer := await self._model.ask(self._plan), Stream):
                stream = answer
                async with aclosing(self._stream(stream)) as outputs:
                    async for output in outputs:
                        yield output
            else:
                yield await self._whole(answer)
        except RefusedError as error:
            if stream is None:
                yield await self._complete(self._model.refuse(error))
            else:
                yield End(stream.end_broken(error), await self._record(replace(stream.released, complete=False)))
        finally:
            if stream:
                await stream.close()
            if self._recorded is None:
                # The client hung up, or something failed.
                await self._record(stream.released if stream else Reply())

    async def _whole(self, answer: Answer) -> Complete:
        plan = self._plan = await self._reviewer.review(self._plan, answer.reply)
        return await self._complete(answer.asking(plan.text) if isinstance(plan, Hold) else answer)

    async def _complete(self, answer: Answer) -> Complete:
        plan, marks = self._plan, await self._record(answer.reply)
        refusal = plan.refusal if isinstance(plan, Respond | Hold) else None
        return Complete(self._model.refuse(refusal) if refusal else answer, marks)

    async def _stream(self, stream: Stream) -> AsyncGenerator[Output, None]:
        started = Marks.of(self._plan)
        yield Start(stream.headers, started)
        async with aclosing(self._flow(stream)) as flow:
            async for events in flow:
                yield events
        if stream.holding:
            async with running(self._reviewer.review(self._plan, stream.reply)) as review:
                while not (await asyncio.wait([review], timeout=KEEP_ALIVE_SECONDS))[0]:
                    yield stream.keep_alive()
            self._plan = review.result()
        plan = self._plan
        if isinstance(plan, Hold) and plan.refusal:
            events, last = b"", stream.end_broken(plan.refusal)
            stream.end_asking(plan.text)
        else:
            events, last = stream.end_asking(plan.text) if isinstance(plan, Hold) else stream.end()
        marks = await self._record(stream.released)
        if events:
            yield events
        yield End(last, replace(started, degraded=marks.degraded) if plan.mode == "enforce" else started)

    async def _flow(self, stream: Stream) -> AsyncGenerator[bytes, None]:
        """Read the stream to its end, and yield what may go out meanwhile."""
        spoke = time.monotonic()
        while True:
            try:
                if stream.holding:
                    async with running(stream.read()) as reading:
                        while not (await asyncio.wait([reading], timeout=_left(spoke)))[0]:
                            yield stream.keep_alive()
                            spoke = time.monotonic()
                    text = reading.result()
                else:
                    text = await stream.read()
            except RefusedError:
                # A connection that breaks after the last event has lost nothing.
                if not (stream.ended or stream.holding):
                    raise
                text = None
            if events := stream.release():
                yield events
                spoke = time.monotonic()
            if text is None:
                break
        if (stream.holding or (self._plan.mode == "enforce" and not stream.ended)) and not stream.reply.complete:
            raise RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")

    async def _record(self, reply: Reply) -> Marks:
        """Once, and to its end even if the request is cancelled."""
        self._recorded = self._recorded or asyncio.ensure_future(self._finish(self._plan, reply))
        return Marks.of(await asyncio.shield(self._recorded))


def _left(spoke: float) -> float:
    return max(0, spoke + KEEP_ALIVE_SECONDS - time.monotonic())

"""Carry out one plan: respond in the model's place, or pass on its reply once that is reviewed and repaired."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from givens.core.chat.messages import calls_of, text_of
from givens.service.background import running
from givens.service.errors import RefusedError
from givens.service.turn.flow import Flow, kept_alive
from givens.service.turn.model import Answer, Model, Stream
from givens.service.turn.output import Complete, End, Marks, Output, Start
from givens.service.turn.plan import Forward, Hold, Plan, Reply, Respond
from givens.service.turn.repair import SecondTry, allows_repair, failures, is_worth_repair, settle, try_again
from givens.service.turn.review import Reviewer, judge, watch_for, with_newest


class Delivery:
    """The reply is stored before its response ends, so that the next request finds it."""

    def __init__(
        self, plan: Plan, model: Model, reviewer: Reviewer, finish: Callable[[Plan, Reply], Awaitable[Plan]]
    ) -> None:
        self._plan, self._model, self._reviewer, self._finish = plan, model, reviewer, finish
        self._repairs = isinstance(plan, Forward) and allows_repair(plan, model)
        self._recorded: asyncio.Future[Plan] | None = None
        self._started = time.monotonic()

    async def run(self) -> AsyncGenerator[Output, None]:
        flow = None
        try:
            if isinstance(self._plan, Respond):
                yield await self._complete(self._model.say(self._plan.text))
            elif isinstance(answer := await self._ask(), Flow):
                flow = answer
                async with aclosing(self._stream(flow)) as outputs:
                    async for output in outputs:
                        yield output
            else:
                yield await self._complete(await self._whole(answer))
        except RefusedError as error:
            if flow is None:
                yield await self._complete(self._model.refuse(error))
            else:
                spoken = flow.stream.release()
                marks = await self._record(replace(flow.stream.released, complete=False))
                yield End(spoken + flow.stream.end_broken(error), marks)
        finally:
            if flow:
                await flow.close()
            if self._recorded is None:
                # The client hung up, or something failed.
                await self._record(flow.stream.released if flow else Reply())

    async def _ask(self) -> Answer | Flow:
        plan, watch = self._plan, None
        if isinstance(plan, Forward) and self._repairs and plan.request.chat.stream:
            plan = self._plan = await with_newest(plan) if plan.request.policy.repair == "all" else plan
            watch = watch_for(plan)
        elif isinstance(plan, Forward) and self._repairs and plan.read_newest and not _opens_a_loop(plan):
            async with running(with_newest(plan)) as reading:
                answer = await self._model.ask(plan)
                if isinstance(answer, Stream):
                    return Flow(answer)
                self._plan = await reading if answer.reply.complete else plan
                return answer
        answer = await self._model.ask(plan, holds_text=watch is not None)
        return Flow(answer, watch) if isinstance(answer, Stream) else answer

    async def _whole(self, first: Answer) -> Answer:
        if not isinstance(self._plan, Forward):
            return first
        if self._repairs and first.reply.complete and not calls_of(first.reply.choices[0]):
            self._plan = await with_newest(self._plan)
        plan = self._plan = await self._reviewer.review(self._plan, first.reply)
        answer = first
        if self._repairs and first.reply.complete and is_worth_repair(plan, first.reply):
            second = await self._try_again(plan, first.reply, "")
            # A server may stream the one and not the other.
            second = second if second.answer and second.answer.body else SecondTry(second.note)
            plan = self._plan = settle(plan, first.reply.choices[0], second)
            if second.answer:
                answer = (first.replaced_by(second.answer) if plan.repaired else first).counting(second.answer)
        return answer.asking(plan.text) if isinstance(plan, Hold) else answer

    async def _complete(self, answer: Answer) -> Complete:
        plan, marks = self._plan, await self._record(answer.reply)
        refusal = plan.refusal if isinstance(plan, Respond | Hold) else None
        return Complete(self._model.refuse(refusal) if refusal else answer, marks)

    async def _stream(self, flow: Flow) -> AsyncGenerator[Output, None]:
        stream, started = flow.stream, Marks.of(self._plan)
        yield Start(stream.headers, started)
        async with aclosing(flow.run(self._fails_already)) as released:
            async for events in released:
                yield events
        second = None
        if isinstance(self._plan, Forward) and stream.holding:
            async with (
                running(self._review_held(self._plan, flow)) as reviewing,
                aclosing(kept_alive(stream, reviewing)) as pings,
            ):
                async for ping in pings:
                    yield ping
            second = reviewing.result()
        elif self._plan.mode == "enforce" and not (stream.ended or stream.reply.complete):
            raise _broke_off()
        elif isinstance(self._plan, Forward):
            self._plan = await self._reviewer.review(self._plan, stream.reply)

        plan, other = self._plan, second.answer if second else None
        if isinstance(plan, Hold) and plan.refusal:
            events, last = stream.release(), stream.end_broken(plan.refusal)
            stream.end_asking(plan.text)
        elif isinstance(plan, Hold):
            events, last = stream.end_asking(plan.text, other)
        elif isinstance(plan, Forward) and plan.repaired and second and other:
            events, last = stream.end_as(other, second.text)
        else:
            events, last = stream.end(other)
        marks = await self._record(stream.released)
        if events:
            yield events
        yield End(
            last, replace(marks, action=started.action, reason=started.reason) if plan.mode == "enforce" else started
        )

    async def _fails_already(self, begun: Reply) -> bool:
        assert isinstance(self._plan, Forward)
        return any(each.result == "unmet" for each in await judge(self._plan, begun))

    async def _review_held(self, plan: Forward, flow: Flow) -> SecondTry | None:
        """Review a stream of which something is still held, and try again if that is worth it."""
        stream, second = flow.stream, None
        released = "".join(map(text_of, stream.released.choices[:1]))
        async with running(flow.drain()) as draining:
            # A long first try that has failed already need not be waited for, unless it may yet use a tool.
            if flow.has_failed and not plan.request.chat.tools:
                plan = await with_newest(plan)
                begun = stream.reply
                early = await self._reviewer.review(plan, begun)
                if is_worth_repair(early, begun, released):
                    second = await self._try_again(early, begun, released)
                    if second.plan and not failures(second.plan) and not draining.done():
                        self._plan = settle(early, stream.reply.choices[0], second)
                        return second
            await draining
        if not (first := stream.reply).complete:
            raise _broke_off()
        plan = await self._reviewer.review(plan, first)
        # Once text flows unwatched, only a call can still be mended.
        mendable = flow.is_watched or isinstance(plan, Hold)
        if second is None and self._repairs and mendable and is_worth_repair(plan, first, released):
            second = await self._try_again(plan, first, released)
        self._plan = settle(plan, first.choices[0], second) if second else plan
        return second

    async def _try_again(self, reviewed: Forward, first: Reply, released: str) -> SecondTry:
        seconds = time.monotonic() - self._started
        return await try_again(self._model, self._reviewer, reviewed, first.choices[0], released, seconds)

    async def _record(self, reply: Reply) -> Marks:
        """Once, and to its end even if the request is cancelled."""
        self._recorded = self._recorded or asyncio.ensure_future(self._finish(self._plan, reply))
        return Marks.of(await asyncio.shield(self._recorded))


def _opens_a_loop(plan: Forward) -> bool:
    """An agent's first message corrects nothing, so its calls need not wait for a reading."""
    return bool(plan.request.chat.tools) and plan.place.ledger.turn.number == 1


def _broke_off() -> RefusedError:
    return RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")

"""Carry out one plan: speak for the model, or relay its reply while following it."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import structlog

from givens.core.events import Decision
from givens.core.grounding import Untraced
from givens.core.jsontext import dumps
from givens.core.speech import hold_text
from givens.service.errors import RefusedError
from givens.service.requests import Plan, Reply
from givens.service.upstream import Incoming, Outgoing, body_of
from givens.web import headers, sse
from givens.web.outlet import EVENTS, JSON, Outlet
from givens.web.services import Services
from givens.web.wires.base import Body, Stream, Wire

log = structlog.get_logger()


class Exchange:
    def __init__(self, services: Services, wire: Wire, body: Body, plan: Plan, outlet: Outlet) -> None:
        self._turns, self._upstream = services.turns, services.upstream
        self._wire, self._body, self._plan, self._outlet = wire, body, plan, outlet
        self._stream: Stream | None = None
        self._recorded: asyncio.Task[None] | None = None

    async def run(self, raw: bytes, request_headers: Mapping[str, str]) -> None:
        try:
            if self._plan.speech is not None:
                await self._speak(self._plan.speech)
            else:
                await self._relay(raw, request_headers)
        except RefusedError as error:
            await self._fail(error)
        finally:
            # The client hung up, or something failed: the turn is stored as far as it got.
            await self._record(self._stream.reply() if self._stream else Reply())

    async def _speak(self, text: str) -> None:
        chat = self._plan.request.chat
        if chat.needs_data or (self._plan.history and self._plan.history.prefill):
            await self._record(Reply([{"role": "assistant", "content": text}], complete=True))
            raise _missing(text)
        response, reply = self._wire.say(text, self._body)
        await self._record(reply)
        await self._outlet.whole(200, (EVENTS if chat.stream else JSON) | headers.marks(self._plan), response)

    async def _relay(self, raw: bytes, request_headers: Mapping[str, str]) -> None:
        plan = self._plan
        changed = self._wire.rewrite(self._body, plan.prompt.messages, plan.route)
        model = (plan.route.model if plan.route else None) or plan.request.chat.model
        sent = headers.for_upstream(request_headers) | JSON
        incoming = await self._upstream.send(
            Outgoing(self._wire.path, dumps(changed) if changed else raw, model, plan.call, sent)
        )
        try:
            if incoming.status == 200 and "text/event-stream" in incoming.headers.get("content-type", ""):
                await self._relay_stream(incoming)
            else:
                await self._relay_whole(incoming)
        finally:
            await incoming.close()

    async def _relay_whole(self, incoming: Incoming) -> None:
        content = await body_of(incoming)
        response = sse.payload_of(content.lstrip()) if incoming.status == 200 and self._plan.key else {}
        reply = self._wire.read(response)
        if held := await self._turns.doubts(self._plan, reply):
            text = self._hold(held)
            response = self._wire.replace_calls(response, text)
            content, reply = dumps(response), self._wire.read(response)
        await self._record(reply, held)
        if held and self._plan.request.chat.needs_data:
            raise _missing(self._hold(held))
        await self._outlet.whole(
            incoming.status, headers.for_client(incoming.headers) | headers.marks(self._plan), content
        )

    async def _relay_stream(self, incoming: Incoming) -> None:
        """Text goes out at once. Tool calls wait for the gate, and the last event waits until the reply is stored."""
        head = headers.for_client(incoming.headers) | {"x-accel-buffering": "no"} | headers.marks(self._plan)
        await self._outlet.start(200, head)
        stream = self._stream = self._wire.follow(self._body)
        splitter, watching = sse.Splitter(), self._turns.watches_calls(self._plan)
        waiting: list[bytes] = []
        before_calls: Stream | None = None

        def take(events: list[bytes]) -> bytes:
            nonlocal before_calls
            ready: list[bytes] = []
            for event in events:
                payload = sse.payload_of(data := sse.data_of(event))
                if watching and not waiting and stream.begins_call(payload):
                    before_calls = deepcopy(stream)
                (waiting if stream.is_last(data, payload) or waiting or before_calls else ready).append(event)
                stream.feed(payload)
            return b"".join(ready)

        async for chunk in incoming.chunks():
            await self._outlet.write(take(splitter.feed(chunk)))
        # An event that was cut short would garble the error that follows it.
        rest = take(splitter.rest())
        reply = stream.reply()
        if not reply.complete:
            await self._outlet.write(b"".join(event for event in waiting if b'"error"' in event))
            raise RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")

        ending = rest + b"".join(waiting)
        held = await self._turns.doubts(self._plan, reply) if before_calls else []
        if before_calls and held:
            ending, reply = before_calls.end_with(self._hold(held), reply)
            if self._plan.request.chat.needs_data:
                ending = before_calls.end_broken(_missing(self._hold(held)))
        await self._record(reply, held)
        await self._outlet.end(ending)

    def _hold(self, held: Sequence[Untraced]) -> str:
        plan = self._plan
        assert plan.place is not None
        plan.decision = Decision("block", "prerequisites")
        return hold_text(plan.place.ledger, [doubt.question for doubt in held])

    async def _fail(self, error: RefusedError) -> None:
        if self._stream is None:
            await self._record(Reply())
            marks = headers.marks(self._plan) | ({"x-should-retry": "false"} if error.status < 500 else {})
            await self._outlet.whole(error.status, JSON | marks, dumps(self._wire.error(error)))
        else:
            await self._record(replace(self._stream.reply(), complete=False))
            await self._outlet.end(self._stream.end_broken(error))

    async def _record(self, reply: Reply, held: Sequence[Untraced] = ()) -> None:
        """Once, and to its end even if the request is cancelled."""
        if self._recorded is None:
            self._recorded = asyncio.create_task(self._finish(reply, held))
        await asyncio.shield(self._recorded)

    async def _finish(self, reply: Reply, held: Sequence[Untraced]) -> None:
        plan = self._plan
        await self._turns.finish(plan, reply, held)
        log.info(
            "turn",
            session=plan.session_id,
            action=plan.decision.action,
            reason=plan.decision.reason,
            complete=reply.complete,
            added_ms=round(plan.added_ms, 1),
            **({"degraded": plan.degraded} if plan.degraded else {}),
        )


def _missing(questions: str) -> RefusedError:
    return RefusedError(422, "prerequisites_missing", questions)

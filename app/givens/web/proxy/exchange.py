"""Carry out one plan: respond in the model's place, or relay its reply while following it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

import structlog

from givens.core.chat.messages import Message
from givens.core.chat.staged import put_back
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import EVENTS, JSON, Body, Stream, Translatable, WireFormat
from givens.formats.bridge import Bridge
from givens.formats.hold_back import HoldBack
from givens.service.errors import RefusedError
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Bypass, Chat, Forward, Hold, Plan, Reply, Respond
from givens.service.upstream import FormatUnsupportedError, Incoming, Outgoing, Upstream, body_of
from givens.web.proxy import headers
from givens.web.proxy.passthrough import ClientRequest
from givens.web.proxy.response import ResponseWriter

log = structlog.get_logger()


def outgoing_for(wire: WireFormat, body: Body, original: ClientRequest, plan: Plan) -> Outgoing:
    """The same plan gives the same bytes."""
    view, route = _changes(plan)
    changed = wire.rewrite(body, _as_sent(plan), view, route)
    model = (route.model if route else None) or plan.request.chat.model
    outgoing = original.outgoing(model, plan.call)
    raw = dumps(changed) if changed else original.raw
    return replace(outgoing, body=raw, headers={**outgoing.headers, **JSON}, from_view=view is not None)


def _changes(plan: Plan) -> tuple[list[Message] | None, ModelOverride | None]:
    if not isinstance(plan, Forward):
        return None, None
    view = plan.prompt.messages
    return put_back(view) if view and plan.request.policy.staged else view, plan.override


def _as_sent(plan: Plan) -> Chat:
    chat = plan.request.chat
    return replace(chat, messages=put_back(chat.messages)) if plan.request.policy.staged else chat


class Exchange:
    def __init__(
        self,
        turns: Turns,
        upstream: Upstream,
        wire: WireFormat,
        body: Body,
        plan: Plan,
        writer: ResponseWriter,
    ) -> None:
        self._turns, self._upstream = turns, upstream
        self.on_reply: Callable[[Plan, Reply], None] | None = None
        self._wire, self._body, self._plan, self._writer = wire, body, plan, writer
        self._stream: Stream | None = None
        self._recorded: asyncio.Task[None] | None = None

    async def run(self, original: ClientRequest) -> None:
        try:
            if isinstance(self._plan, Respond):
                await self._respond(self._plan)
            else:
                await self._relay(original)
        except RefusedError as error:
            await self._fail(error)
        finally:
            # The client hung up, or something failed: the turn is stored as far as it got.
            await self._record(self._stream.reply() if self._stream else Reply())

    async def _respond(self, plan: Respond) -> None:
        if plan.refusal:
            await self._record(Reply([{"role": "assistant", "content": plan.text}], complete=True))
            raise plan.refusal
        response, reply = self._wire.say(plan.text, self._body)
        await self._record(reply)
        kind = EVENTS if plan.request.chat.stream else JSON
        await self._writer.whole(200, kind | headers.marks(self._plan), response)

    async def _relay(self, original: ClientRequest) -> None:
        plan = self._plan
        outgoing = outgoing_for(self._wire, self._body, original, plan)
        try:
            incoming = await self._upstream.send(outgoing)
        except FormatUnsupportedError as error:
            if not isinstance(self._wire, Translatable):
                raise
            path = plan.place.ledger.path.values() if isinstance(plan, Forward) else ()
            stored = [message for said in path if said.is_reply for message in said.messages]
            bridge = Bridge(self._upstream, self._wire, self._body, _as_sent(plan), stored, error.claude)
            incoming = await bridge.send(outgoing, *_changes(plan))
        try:
            if incoming.status == 200 and sse.is_stream(incoming.headers):
                await self._relay_stream(incoming)
            else:
                await self._relay_whole(incoming)
        finally:
            await incoming.close()

    async def _relay_whole(self, incoming: Incoming) -> None:
        content = await body_of(incoming)
        response = (
            sse.payload_of(content.lstrip()) if incoming.status == 200 and not isinstance(self._plan, Bypass) else {}
        )
        reply = self._wire.read(response)
        plan = self._plan = await self._turns.review(self._plan, reply)
        if isinstance(plan, Hold):
            response = self._wire.replace_calls(response, plan.text)
            content, reply = dumps(response), self._wire.read(response)
        await self._record(reply)
        if isinstance(plan, Hold) and plan.refusal:
            raise plan.refusal
        await self._writer.whole(
            incoming.status, headers.for_client(incoming.headers) | headers.marks(self._plan), content
        )

    async def _relay_stream(self, incoming: Incoming) -> None:
        """Text goes out at once. Tool calls wait for the gate, and the last event waits until the reply is stored."""
        plan = self._plan
        head = headers.for_client(incoming.headers) | {"x-accel-buffering": "no"} | headers.marks(plan)
        await self._writer.start(200, head)
        stream = self._stream = self._wire.follow(self._body)
        hold_back = HoldBack(stream, holds_calls=isinstance(plan, Forward) and plan.gates_calls)
        try:
            async for chunk in incoming.chunks():
                await self._writer.write(hold_back.feed(chunk))
        except RefusedError:
            # A connection that breaks after the last event has lost nothing.
            if not hold_back.ended and not hold_back.before_calls:
                raise
        ending, reply = hold_back.rest(), stream.reply()
        if not reply.complete and (hold_back.before_calls or (plan.mode == "enforce" and not hold_back.ended)):
            await self._writer.write(errors := hold_back.errors())
            # The upstream may have said that it failed in an event that holds the unchecked calls.
            self._stream = stream if errors else hold_back.before_calls or stream
            raise RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")

        if unsent := hold_back.before_calls:
            reviewed = self._plan = await self._turns.review(plan, reply)
            if isinstance(reviewed, Hold):
                ending, reply = unsent.end_with(reviewed.text, reply)
                ending = unsent.end_broken(reviewed.refusal) if reviewed.refusal else ending
        await self._record(reply)
        if self._plan.degraded != plan.degraded and plan.mode == "enforce":
            # The headers have gone, and clients skip a comment.
            ending = f": x-givens-degraded: {', '.join(self._plan.degraded)}\n\n".encode() + ending
        await self._writer.end(ending)

    async def _fail(self, error: RefusedError) -> None:
        if self._stream is None:
            await self._record(Reply())
            marks = headers.marks(self._plan) | headers.advice(error)
            await self._writer.whole(error.status, JSON | marks, dumps(self._wire.error(error)))
        else:
            await self._record(replace(self._stream.reply(), complete=False))
            await self._writer.end(self._stream.end_broken(error))

    async def _record(self, reply: Reply) -> None:
        """Once, and to its end even if the request is cancelled."""
        if self._recorded is None:
            self._recorded = asyncio.create_task(self._finish(reply))
        await asyncio.shield(self._recorded)

    async def _finish(self, reply: Reply) -> None:
        if self.on_reply:
            self.on_reply(self._plan, reply)
        plan = self._plan = await self._turns.finish(self._plan, reply)
        log.info(
            "turn",
            session=plan.session_id,
            action=plan.decision.action,
            reason=plan.decision.reason,
            complete=reply.complete,
            added_ms=round(plan.added_ms, 1),
            **({"degraded": list(plan.degraded)} if plan.degraded else {}),
        )

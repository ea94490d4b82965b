"""One request in any wire format: read it, hand it to the service, and write out what that yields."""

from contextlib import aclosing
from dataclasses import replace
from functools import partial

import structlog

from givens.bootstrap import Services
from givens.core.text.jsontext import LARGE_JSON
from givens.formats.base import JSON, NOTHING, Body, WireFormat
from givens.formats.model import WireModel, refusal
from givens.formats.translation import OWN
from givens.service.background import run
from givens.service.errors import RefusedError
from givens.service.ids import check_session_id
from givens.service.log import log
from givens.service.ports import Call, Caller
from givens.service.sessions.lookup import new_session_id
from givens.service.turn.output import Complete, End, Marks, Start
from givens.service.turn.plan import Plan, Reply, TurnRequest
from givens.service.upstream import FormatUnsupportedError
from givens.settings.requests import mode_of, session_id_of, turn_request
from givens.web.proxy import headers
from givens.web.proxy.passthrough import pipe
from givens.web.proxy.request import ClientRequest, parsed
from givens.web.proxy.response import ResponseWriter
from givens.web.proxy.stored_responses import StoredResponses


class _UnknownHistoryError(Exception):
    """The provider holds a part of the conversation that the proxy cannot see, and a restart would lose."""


class ProxyHandler:
    def __init__(
        self,
        services: Services,
        wire: WireFormat,
        original: ClientRequest,
        caller: Caller,
        stored: StoredResponses | None = None,
    ) -> None:
        self._services, self._wire, self._original, self._caller = services, wire, original, caller
        self._stored = stored

    async def __call__(self, writer: ResponseWriter) -> None:
        structlog.contextvars.clear_contextvars()
        try:
            await self._serve(writer)
        except RefusedError as error:
            answer = refusal(self._wire, error)
            await writer.whole(answer.status, answer.headers, answer.body)

    async def _serve(self, writer: ResponseWriter) -> None:
        services, original = self._services, self._original
        mode = mode_of(original.headers) or services.settings.mode
        # What the proxy once said itself has to be put back into the history, even with the ledger off.
        must_read = self._stored is not None and OWN.encode() in original.raw
        if mode == "off" and not must_read:
            try:
                return await self._bypass(writer, None)
            except FormatUnsupportedError:
                must_read = True
        try:
            return await self._through_ledger(writer)
        except _UnknownHistoryError as error:
            return await self._bypass(writer, str(error))
        except RefusedError as error:
            # Shadow mode refuses nothing that the upstream might take.
            if must_read or services.turns.planner.mode_for(mode_of(original.headers), self._session_id()) == "enforce":
                raise
            try:
                return await self._bypass(writer, "unreadable")
            except FormatUnsupportedError:
                raise error from None

    async def _through_ledger(self, writer: ResponseWriter) -> None:
        """Raises only before the upstream is asked: from then on, a turn answers for its own errors."""
        services, original = self._services, self._original
        body = await parsed(original, services.settings.max_items)
        model = WireModel(services.upstream, self._wire, body, original.outgoing)
        sent: dict[str, str] = {}
        async with aclosing(services.turns.run(await self._turn_request(body), model)) as outputs:
            async for output in outputs:
                match output:
                    case bytes():
                        await writer.write(output)
                    case Complete(answer, marks):
                        head = headers.for_client(answer.headers) | marks.headers
                        await writer.whole(answer.status, head, answer.body)
                    case Start(theirs, marks):
                        sent = headers.for_client(theirs) | {"x-accel-buffering": "no"} | marks.headers
                        await writer.start(200, sent)
                    case End(last, marks):
                        await writer.end(headers.comments(marks, sent) + last)

    async def _turn_request(self, body: Body) -> TurnRequest:
        sent, settings, earlier = self._original.headers, self._services.settings, NOTHING
        if self._stored:
            earlier = await self._stored.earlier(body, self._caller, session_id_of(sent, body))
        chat = await run(partial(self._wire.parse, body, earlier), heavy=len(self._original.raw) > LARGE_JSON)
        request = turn_request(sent, body, chat, self._caller, settings)
        request = replace(request, query=self._original.api_version)
        if self._wire.asks_to_compact(body):
            request = replace(request, mode="off")
        if self._wire.hides_history(body) and not request.policy.prerequisites:
            raise _UnknownHistoryError("history_unknown")
        # With the ledger off, a session does not keep up with its conversation.
        if body.get("conversation") and self._stored and (request.mode or settings.mode) == "off":
            raise _UnknownHistoryError("history_unknown")
        if earlier.unknown and not request.policy.prerequisites:
            raise _UnknownHistoryError(earlier.unknown)
        if earlier.session_id and not request.session_id:
            return replace(request, session_id=check_session_id(earlier.session_id))
        return request

    async def _bypass(self, writer: ResponseWriter, degraded: str | None) -> None:
        session_id, model = self._session_id(), self._original.model(self._services.settings)
        outgoing = self._original.outgoing(model, Call(session_id, model, self._caller.provider_key, self._caller))
        incoming = await self._services.upstream.send(replace(outgoing, headers={**outgoing.headers, **JSON}))
        marks = Marks(session_id, degraded=(degraded,) if degraded else ())
        await pipe(incoming, writer, marks.headers, self._wire.follow({}))

    def _session_id(self) -> str:
        try:
            return session_id_of(self._original.headers, {}) or new_session_id()
        except RefusedError:
            return new_session_id()


def log_turn(plan: Plan, reply: Reply) -> None:
    log.info(
        "turn",
        session=plan.session_id,
        action=plan.decision.action,
        reason=plan.decision.reason,
        complete=reply.complete,
        added_ms=round(plan.added_ms, 1),
        **({"degraded": list(plan.degraded)} if plan.degraded else {}),
    )

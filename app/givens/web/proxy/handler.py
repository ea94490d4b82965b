"""One request in any wire format: read it, have it decided, and carry the plan out."""

from dataclasses import replace
from functools import partial

import structlog

from givens.bootstrap import Services
from givens.core.text.jsontext import LARGE_JSON, dumps
from givens.formats.base import JSON, NOTHING, Body, WireFormat
from givens.formats.translation import OWN
from givens.service.errors import RefusedError
from givens.service.offload import run
from givens.service.ports import Call, Caller
from givens.service.sessions.ids import check_session_id
from givens.service.sessions.lookup import new_session_id
from givens.service.turn.plan import TurnRequest
from givens.service.upstream import FormatUnsupportedError
from givens.web.proxy import headers
from givens.web.proxy.body import parsed
from givens.web.proxy.exchange import Exchange, outgoing_for
from givens.web.proxy.passthrough import ClientRequest, pipe
from givens.web.proxy.response import ResponseWriter
from givens.web.proxy.speculation import Speculation
from givens.web.proxy.stored_responses import StoredResponses
from givens.web.request_options import mode_of, session_id_of, turn_request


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
            await writer.whole(error.status, JSON | headers.advice(error), dumps(self._wire.error(error)))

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
            if must_read or services.turns.mode_for(mode_of(original.headers), self._session_id()) == "enforce":
                raise
            try:
                return await self._bypass(writer, "unreadable")
            except FormatUnsupportedError:
                raise error from None

    async def _through_ledger(self, writer: ResponseWriter) -> None:
        """Raises only before the upstream is asked: an exchange answers for its own errors."""
        services, original, wire = self._services, self._original, self._wire
        body = await parsed(original, services.settings.max_items)
        request = await self._turn_request(body)
        async with Speculation(services.upstream, body, partial(outgoing_for, wire, body, original)) as upstream:
            plan = await services.turns.begin(request, upstream.start)
            exchange = Exchange(services.turns, upstream, wire, body, plan, writer)
            exchange.on_reply = self._stored.note if self._stored else None
            await exchange.run(original)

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
        await pipe(incoming, writer, headers.bypassed(session_id, degraded), self._wire.follow({}))

    def _session_id(self) -> str:
        try:
            return session_id_of(self._original.headers, {}) or new_session_id()
        except RefusedError:
            return new_session_id()

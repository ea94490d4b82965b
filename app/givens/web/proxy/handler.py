"""One request in any wire format: read it, have it decided, and carry the plan out."""

from dataclasses import replace
from functools import partial

import structlog

from givens.core.jsontext import dumps, loads
from givens.service.errors import RefusedError
from givens.service.finding import new_session_id
from givens.service.ports import Call, Caller
from givens.service.requests import TurnRequest
from givens.service.upstream import UnspokenError
from givens.web import headers
from givens.web.envelope import check_session_id, mode_of, session_id_of, turn_request
from givens.web.exchange import Exchange, outgoing_for
from givens.web.head_start import HeadStart
from givens.web.outlet import JSON, Outlet
from givens.web.passthrough import Asked, pipe
from givens.web.services import Services
from givens.web.wires.base import NOTHING, Body, Wire
from givens.web.wires.responses_history import Histories
from givens.web.wires.responses_items import OWN


class _UnknownHistoryError(Exception):
    """The provider holds a part of the conversation that the proxy cannot see, and a restart would lose."""


class Conversing:
    def __init__(
        self, services: Services, wire: Wire, asked: Asked, caller: Caller, histories: Histories | None = None
    ) -> None:
        self._services, self._wire, self._asked, self._caller = services, wire, asked, caller
        self._histories = histories

    async def __call__(self, outlet: Outlet) -> None:
        structlog.contextvars.clear_contextvars()
        try:
            await self._serve(outlet)
        except RefusedError as error:
            await outlet.whole(error.status, JSON | headers.advice(error), dumps(self._wire.error(error)))

    async def _serve(self, outlet: Outlet) -> None:
        services, asked = self._services, self._asked
        mode = mode_of(asked.headers) or services.settings.mode
        # What the proxy once said itself has to be put back into the history, even with the ledger off.
        must_read = self._histories is not None and OWN.encode() in asked.raw
        if mode == "off" and not must_read:
            try:
                return await self._bypass(outlet, None)
            except UnspokenError:
                must_read = True
        try:
            return await self._through_ledger(outlet)
        except _UnknownHistoryError as error:
            return await self._bypass(outlet, str(error))
        except RefusedError as error:
            # Shadow mode refuses nothing that the upstream might take.
            if must_read or services.turns.mode_for(mode_of(asked.headers), self._session_id()) == "enforce":
                raise
            try:
                return await self._bypass(outlet, "unreadable")
            except UnspokenError:
                raise error from None

    async def _through_ledger(self, outlet: Outlet) -> None:
        """Raises only before the upstream is asked: an exchange answers for its own errors."""
        services, asked, wire = self._services, self._asked, self._wire
        request = await self._turn_request(body := _object(asked))
        async with HeadStart(services.upstream, body, partial(outgoing_for, wire, body, asked)) as upstream:
            plan = await services.turns.begin(request, upstream.start)
            exchange = Exchange(services.turns, upstream, wire, body, plan, outlet)
            exchange.on_reply = self._histories.note if self._histories else None
            await exchange.run(asked)

    async def _turn_request(self, body: Body) -> TurnRequest:
        sent, settings, earlier = self._asked.headers, self._services.settings, NOTHING
        if self._histories:
            earlier = await self._histories.earlier(body, self._caller, session_id_of(sent, body))
        request = turn_request(sent, body, self._wire.parse(body, earlier), self._caller, settings)
        # With the ledger off, a session does not keep up with its conversation.
        if body.get("conversation") and self._histories and (request.mode or settings.mode) == "off":
            raise _UnknownHistoryError("history_unknown")
        if earlier.unknown and not request.policy.prerequisites:
            raise _UnknownHistoryError(earlier.unknown)
        if earlier.session_id and not request.session_id:
            return replace(request, session_id=check_session_id(earlier.session_id))
        return request

    async def _bypass(self, outlet: Outlet, degraded: str | None) -> None:
        session_id, model = self._session_id(), self._asked.model(self._services.settings)
        outgoing = self._asked.outgoing(model, Call(session_id, model, self._caller.provider_key))
        incoming = await self._services.upstream.send(replace(outgoing, headers={**outgoing.headers, **JSON}))
        await pipe(incoming, outlet, headers.bypassed(session_id, degraded), self._wire.follow({}))

    def _session_id(self) -> str:
        try:
            return session_id_of(self._asked.headers, {}) or new_session_id()
        except RefusedError:
            return new_session_id()


def _object(asked: Asked) -> Body:
    if asked.headers.get("content-encoding", "identity") != "identity":
        raise RefusedError(415, "unsupported_encoding", "The request's body must not be compressed.")
    try:
        body = loads(asked.raw)
    except ValueError as error:
        raise RefusedError(400, "invalid_json", f"The request's body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
    return body

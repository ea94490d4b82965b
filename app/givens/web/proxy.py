"""The routes that apps call in place of their provider's."""

from functools import partial

import structlog
from fastapi import APIRouter, Request, Response

from givens.core.jsontext import dumps, loads
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import Outgoing, body_of
from givens.web import headers
from givens.web.access import chat_caller
from givens.web.envelope import turn_request
from givens.web.exchange import Exchange
from givens.web.outlet import JSON, Live, Outlet
from givens.web.services import services_of
from givens.web.wires.base import Body, Wire
from givens.web.wires.chat import ChatWire

router = APIRouter(prefix="/v1", tags=["Proxy"])


@router.post("/chat/completions", summary="OpenAI's Chat Completions, through the ledger")
async def chat_completions(request: Request) -> Response:
    return Live(partial(converse, ChatWire(), request, await request.body()))


@router.get("/models", summary="The upstream's models")
async def models(request: Request) -> Response:
    services, caller = await services_of(request), await chat_caller(request)
    call = Call("", "", caller.provider_key)
    incoming = await services.upstream.send(
        Outgoing("models", b"", "", call, headers.for_upstream(request.headers), "GET")
    )
    return Response(await body_of(incoming), incoming.status, headers.for_client(incoming.headers))


async def converse(wire: Wire, request: Request, raw: bytes, outlet: Outlet) -> None:
    structlog.contextvars.clear_contextvars()
    services = await services_of(request)
    try:
        caller, body = await chat_caller(request), _object(raw)
        plan = await services.turns.begin(
            turn_request(request.headers, body, wire.parse(body), caller, services.settings)
        )
    except RefusedError as error:
        await outlet.whole(error.status, JSON, dumps(wire.error(error)))
    else:
        await Exchange(services, wire, body, plan, outlet).run(raw, request.headers)


def _object(raw: bytes) -> Body:
    try:
        body = loads(raw)
    except ValueError as error:
        raise RefusedError(400, "invalid_json", f"The request's body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
    return body

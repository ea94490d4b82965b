"""The routes that apps call in place of their provider's."""

from functools import partial

from fastapi import APIRouter, Request, Response

from givens.core.jsontext import dumps
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import FORMATS, Incoming, body_of
from givens.web import headers
from givens.web.access import chat_caller
from givens.web.conversing import Conversing
from givens.web.outlet import JSON, Live, Outlet
from givens.web.passthrough import Asked, asked_in, model_entry, pipe, with_named_models
from givens.web.services import services_of
from givens.web.wires.base import Wire
from givens.web.wires.chat import ChatWire
from givens.web.wires.messages import MessagesWire
from givens.web.wires.responses import ResponsesWire
from givens.web.wires.responses_history import Histories

router = APIRouter(prefix="/v1", tags=["Proxy"])


@router.post("/chat/completions", summary="OpenAI's Chat Completions, through the ledger")
async def chat_completions(request: Request) -> Response:
    return await _converse(request, ChatWire())


@router.post("/responses", summary="OpenAI's Responses API, through the ledger")
async def responses(request: Request) -> Response:
    state = request.app.state
    if not hasattr(state, "histories"):
        state.histories = Histories((await services_of(request)).turns)
    return await _converse(request, ResponsesWire(), state.histories)


@router.post("/messages", summary="Anthropic's Messages API, through the ledger")
async def messages(request: Request) -> Response:
    return await _converse(request, MessagesWire())


@router.get("/models", summary="The named models, and the upstream's")
async def models(request: Request) -> Response:
    settings, asked = (await services_of(request)).settings, await asked_in(request, "models")
    names, anthropic = list(settings.models), "anthropic-version" in request.headers
    # With named models and no upstream, the caller's key may not be OpenAI's at all.
    if names and settings.upstream is None:
        return Response(with_named_models(b"", names, anthropic=anthropic), headers=JSON)
    incoming = await _send(request, asked)
    listing = await body_of(incoming)
    if names and incoming.status == 200:
        listing = with_named_models(listing, names, anthropic=anthropic)
    return Response(listing, incoming.status, headers.for_client(incoming.headers))


@router.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
async def any_other(request: Request, path: str) -> Response:
    name = path.removeprefix("models/")
    if request.method == "GET" and name != path and name in (await services_of(request)).settings.models:
        return Response(dumps(model_entry(name, anthropic="anthropic-version" in request.headers)), headers=JSON)
    # Some servers read a path without regard to case, and this spelling would pass the gate by.
    if request.method == "POST" and path.lower() in FORMATS:
        raise RefusedError(404, "not_found", f"The path is spelled /v1/{path.lower()}.")
    return Live(partial(_relay, request, await asked_in(request)))


async def _converse(request: Request, wire: Wire, histories: Histories | None = None) -> Response:
    services, caller = await services_of(request), await chat_caller(request)
    return Live(Conversing(services, wire, await asked_in(request, wire.path), caller, histories))


async def _relay(request: Request, asked: Asked, outlet: Outlet) -> None:
    await pipe(await _send(request, asked), outlet, {})


async def _send(request: Request, asked: Asked) -> Incoming:
    services, caller = await services_of(request), await chat_caller(request)
    model = asked.model(services.settings)
    return await services.upstream.send(asked.outgoing(model, Call("", model, caller.provider_key)))

"""The routes that apps call in place of their provider's."""

from functools import partial

from fastapi import APIRouter, Request, Response

from givens.core.text.jsontext import dumps
from givens.formats.anthropic.format import MessagesFormat
from givens.formats.base import WireFormat
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_responses.format import ResponsesFormat
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import FORMATS, Incoming, body_of
from givens.web.proxy import headers
from givens.web.proxy.handler import ProxyHandler
from givens.web.proxy.passthrough import ClientRequest, model_entry, pipe, read_request, with_named_models
from givens.web.proxy.response import JSON, LiveResponse, ResponseWriter
from givens.web.proxy.stored_responses import StoredResponses
from givens.web.security.access import chat_caller
from givens.web.services import services_of

router = APIRouter(prefix="/v1", tags=["Proxy"])


@router.post("/chat/completions", summary="OpenAI's Chat Completions, through the ledger")
async def chat_completions(request: Request) -> Response:
    return await _converse(request, ChatFormat())


@router.post("/responses", summary="OpenAI's Responses API, through the ledger")
async def responses(request: Request) -> Response:
    state = request.app.state
    if not hasattr(state, "histories"):
        state.stored = StoredResponses((await services_of(request)).turns)
    return await _converse(request, ResponsesFormat(), state.stored)


@router.post("/messages", summary="Anthropic's Messages API, through the ledger")
async def messages(request: Request) -> Response:
    return await _converse(request, MessagesFormat())


@router.get("/models", summary="The named models, and the upstream's")
async def models(request: Request) -> Response:
    settings, original = (await services_of(request)).settings, await read_request(request, "models")
    names, anthropic = list(settings.models), "anthropic-version" in request.headers
    # With named models and no upstream, the caller's key may not be OpenAI's at all.
    if names and settings.upstream is None:
        return Response(with_named_models(b"", names, anthropic=anthropic), headers=JSON)
    incoming = await _send(request, original)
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
    return LiveResponse(partial(_relay, request, await read_request(request)))


async def _converse(request: Request, wire: WireFormat, stored: StoredResponses | None = None) -> Response:
    services, caller = await services_of(request), await chat_caller(request)
    return LiveResponse(ProxyHandler(services, wire, await read_request(request, wire.path), caller, stored))


async def _relay(request: Request, original: ClientRequest, writer: ResponseWriter) -> None:
    await pipe(await _send(request, original), writer, {})


async def _send(request: Request, original: ClientRequest) -> Incoming:
    services, caller = await services_of(request), await chat_caller(request)
    model = original.model(services.settings)
    return await services.upstream.send(original.outgoing(model, Call("", model, caller.provider_key)))

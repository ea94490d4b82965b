"""The routes that apps call in place of their provider's."""

from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import JSON, WireFormat
from givens.formats.registry import FORMATS, format_for
from givens.formats.translation import OWN
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import Incoming, body_of
from givens.settings.requests import session_id_of
from givens.web.proxy import headers
from givens.web.proxy.handler import ProxyHandler
from givens.web.proxy.passthrough import pipe, with_named_models
from givens.web.proxy.request import ClientRequest, read_request
from givens.web.proxy.response import LiveResponse, ResponseWriter
from givens.web.security.access import chat_caller
from givens.web.services import services_of

router = APIRouter(prefix="/v1", tags=["Proxy"])

_TAKE_A_HISTORY = ("responses/compact", "responses/input_tokens")


def _add_route(wire: WireFormat) -> None:
    @router.post(f"/{wire.path}", name=wire.path.replace("/", "_"), summary=f"{wire.title}, through the ledger")
    async def converse(request: Request) -> Response:
        services, caller = await services_of(request), await chat_caller(request)
        stored = request.app.state.stored_responses if wire.keeps_history else None
        return LiveResponse(ProxyHandler(services, wire, await read_request(request, wire.path), caller, stored))


for _wire in FORMATS.values():
    _add_route(_wire)


@router.get("/models", summary="The named models, and the upstream's")
async def models(request: Request) -> Response:
    settings, original = (await services_of(request)).settings, await read_request(request, "models")
    names, wire = list(settings.models), format_for("models", request.headers)
    # With named models and no upstream, the caller's key may not be OpenAI's at all.
    if names and settings.upstream is None:
        return Response(with_named_models(b"", names, wire), headers=JSON)
    incoming = await _send(request, original)
    listing = await body_of(incoming)
    if names and incoming.status == 200:
        listing = with_named_models(listing, names, wire)
    return Response(listing, incoming.status, headers.for_client(incoming.headers))


@router.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
async def any_other(request: Request, path: str) -> Response:
    name = path.removeprefix("models/")
    if request.method == "GET" and name != path and name in (await services_of(request)).settings.models:
        return Response(dumps(format_for(path, request.headers).model_entry(name)), headers=JSON)
    # Some servers read a path without regard to case, and this spelling would pass the gate by.
    if request.method == "POST" and path.lower() in FORMATS:
        raise RefusedError(404, "not_found", f"The path is spelled /v1/{path.lower()}.")
    original = await read_request(request)
    if path in _TAKE_A_HISTORY and OWN.encode() in original.raw:
        original = await _with_own_replies_spelled_out(request, original)
    return LiveResponse(partial(_relay, request, original))


async def _with_own_replies_spelled_out(request: Request, original: ClientRequest) -> ClientRequest:
    """The provider has never heard of the ids that the proxy made up for a block or a recap."""
    wire, body = FORMATS["responses"], sse.payload_of(original.raw.lstrip())
    session_id = session_id_of(original.headers, body)
    earlier = await request.app.state.stored_responses.earlier(body, await chat_caller(request), session_id)
    changed = wire.rewrite(body, wire.parse(body, earlier), None, None)
    return replace(original, raw=dumps(changed)) if changed else original


async def _relay(request: Request, original: ClientRequest, writer: ResponseWriter) -> None:
    await pipe(await _send(request, original), writer, {})


async def _send(request: Request, original: ClientRequest) -> Incoming:
    services, caller = await services_of(request), await chat_caller(request)
    model = original.model(services.settings)
    return await services.upstream.send(original.outgoing(model, Call("", model, caller.provider_key, caller)))

"""Relay a request without the ledger: in mode off, and on every route that holds no conversation."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote

from starlette.requests import Request

from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import Stream, WireFormat
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import Incoming, Outgoing, body_of
from givens.settings import Settings
from givens.web.proxy import headers
from givens.web.proxy.azure_routes import DEPLOYMENT
from givens.web.proxy.response import ResponseWriter

_URL_SAFE = "%/:@!$&'()*+,;=?[]"
_DOTS = re.compile(r"(\A|/)\.*(;[^/]*)?(/|\Z)|[\\\x00-\x1f]")
_ENCODINGS = 3
_WHOLE_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class ClientRequest:
    """A client's request, as it would go on."""

    method: str
    path: str
    raw: bytes
    headers: Mapping[str, str]
    deployment: str | None = None
    """The model, where the path names it as Azure's do."""

    @property
    def api_version(self) -> str:
        """As a query string, or empty."""
        return next((pair for pair in self.path.partition("?")[2].split("&") if pair.startswith("api-version=")), "")

    def outgoing(self, model: str, call: Call) -> Outgoing:
        bearer = headers.sent_as_bearer(self.headers, call.provider_key)
        return Outgoing(
            self.path, self.raw, model, call, headers.for_upstream(self.headers), self.method, bearer=bearer
        )

    def model(self, settings: Settings) -> str:
        """Empty if it names none, or if every name leads to the same place."""
        if self.deployment:
            return self.deployment
        if settings.upstream and not settings.models and not self.api_version:
            return ""
        model = sse.payload_of(self.raw.lstrip()).get("model")
        return model if isinstance(model, str) else ""


async def read_request(request: Request, path: str | None = None) -> ClientRequest:
    if path is None:
        path = _below_base(request)
    if query := request.scope["query_string"]:
        path += f"?{quote(query, _URL_SAFE)}"
    raw, deployment = await request.body(), request.scope.get(DEPLOYMENT)
    # Azure goes by the path, whatever the body says.
    if deployment and (body := sse.payload_of(raw.removeprefix(BOM_UTF8).lstrip())) and body.get("model") != deployment:
        raw = dumps(body | {"model": deployment})
    return ClientRequest(request.method, path, raw, dict(request.headers.items()), deployment)


async def pipe(
    incoming: Incoming, writer: ResponseWriter, marks: Mapping[str, str], stream: Stream | None = None
) -> None:
    """`stream` words the error if the upstream breaks off. Without one, the response is left unfinished."""
    head = headers.for_client(incoming.headers) | dict(marks)
    streamed, length = sse.is_stream(incoming.headers), incoming.headers.get("content-length", "0")
    if not streamed and (stream or (length.isdecimal() and 0 < int(length) <= _WHOLE_BYTES) or incoming.status == 204):
        await writer.whole(incoming.status, head, await body_of(incoming))
        return
    try:
        await writer.start(incoming.status, head | {"x-accel-buffering": "no"} if streamed else head)
        async for chunk in incoming.chunks():
            await writer.write(chunk)
        await writer.end()
    except RefusedError as error:
        if stream:
            await writer.end(b"\n\n" + stream.end_broken(error))
    finally:
        await incoming.close()


def with_named_models(listing: bytes, names: list[str], wire: WireFormat) -> bytes:
    listed = sse.payload_of(listing.lstrip())
    data = listed["data"] if isinstance(listed.get("data"), list) else []
    others = [entry for entry in data if not (isinstance(entry, dict) and entry.get("id") in names)]
    named = [wire.model_entry(name) for name in names]
    return dumps((listed or {"object": "list", "has_more": False}) | {"data": [*named, *others]})


def _below_base(request: Request) -> str:
    """The path as the client wrote it. Servers differ in how often they decode one, so no reading may climb out."""
    path = decoded = quote(request.scope["raw_path"], _URL_SAFE).partition("/v1/")[2]
    for _ in range(_ENCODINGS):
        decoded = unquote(decoded)
    if _DOTS.search(decoded) or unquote(decoded) != decoded:
        raise RefusedError(404, "not_found", "The path has a segment that is empty or leads out of /v1.")
    if decoded.startswith("v1/"):
        raise RefusedError(404, "not_found", "This client adds /v1 itself: leave it out of the base URL.")
    return path

"""A client's request: its path, its headers, and its body as bytes and as JSON."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, unquote

from starlette.requests import Request

from givens.core.text.jsontext import LARGE_JSON, dumps, loads
from givens.formats import sse
from givens.formats.base import Body
from givens.service.background import run
from givens.service.errors import RefusedError, too_many_items
from givens.service.ports import Call
from givens.service.upstream import Outgoing, api_version_in
from givens.settings import Settings
from givens.web.proxy import headers
from givens.web.proxy.azure_routes import DEPLOYMENT

_URL_SAFE = "%/:@!$&'()*+,;=?[]"
_DOTS = re.compile(r"(\A|/)\.*(;[^/]*)?(/|\Z)|[\\\x00-\x1f]")
_ENCODINGS = 3
_ATTACHMENTS = ("file", "image_url", "input_audio", "image", "document", "input_file", "input_image")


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
        return api_version_in(self.path.partition("?")[2])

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


async def parsed(original: ClientRequest, max_items: int) -> Body:
    large = len(original.raw) > LARGE_JSON
    # The parser lets other threads run only while it calls Python code.
    return await run(partial(_object, original, _counter(max_items) if large else None), heavy=large)


def _counter(max_items: int) -> Callable[[Body], Body]:
    """Each attachment becomes an item, so one too many ends the parsing."""
    seen = 0

    def count(value: Body) -> Body:
        nonlocal seen
        seen += value.get("type") in _ATTACHMENTS
        if seen > max_items:
            raise too_many_items(max_items)
        return value

    return count


def _object(original: ClientRequest, each_object: Callable[[Body], Body] | None) -> Body:
    if original.headers.get("content-encoding", "identity").lower() != "identity":
        raise RefusedError(415, "unsupported_encoding", "The request's body must be plain, gzip or zstd.")
    try:
        body = loads(original.raw, each_object)
    except ValueError as error:
        raise RefusedError(400, "invalid_json", f"The request's body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
    return body

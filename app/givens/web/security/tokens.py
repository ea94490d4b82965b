"""What a session's token opens. A token is never sent by a browser of itself, so any origin may use one."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qs

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from givens.service.errors import RefusedError
from givens.service.ports import Caller
from givens.service.tokens import TOKEN_PREFIX, Tokens
from givens.web.security.access import Visitor, credentials

_ROUTE = re.compile(r"/api/sessions/([^/]+)/(ledger|fields|recap|stream|items|items/[^/]+)")
_READS = {("GET", part) for part in ("ledger", "fields", "recap", "stream")}
_OPENS = {"read": _READS, "edit": _READS | {("POST", "items"), ("PATCH", "items")}}


def token_in(scope: Scope, headers: Mapping[str, str]) -> str | None:
    # An EventSource cannot send a header.
    in_query = parse_qs(scope["query_string"].decode("latin-1")).get("token", ()) if scope["query_string"] else ()
    return next((one for one in (credentials(headers)[0], *in_query) if one and one.startswith(TOKEN_PREFIX)), None)


async def admit(scope: Scope, secret: str, tokens: Tokens) -> Visitor:
    """The path is changed to name the token's session by its ref, which no other session can have."""
    if (token := await tokens.find(secret)) is None:
        raise RefusedError(401, "invalid_api_key", "The token is unknown, or has expired.")
    route = _ROUTE.fullmatch(scope["path"])
    is_own = route is not None and route[1] in (token.session.id, token.session.ref)
    if not (route and is_own and (scope["method"], route[2].partition("/")[0]) in _OPENS[token.role]):
        raise RefusedError(403, "forbidden", "The token does not open this.")
    scope["path"] = f"/api/sessions/{token.session.ref}/{route[2]}"
    return Visitor(Caller(token.tenant, is_user=True), None, oversees=True, token=token)


class TokenCors:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open = CORSMiddleware(app, ["*"], ["GET", "POST", "PATCH", "PUT"], ["*"], expose_headers=["etag"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        on_route = scope["type"] == "http" and _ROUTE.fullmatch(scope["path"])
        opened = on_route and (scope["method"] == "OPTIONS" or token_in(scope, Headers(scope=scope)))
        await (self._open if opened else self._app)(scope, receive, send)

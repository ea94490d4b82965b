"""What every request passes before it reaches a route. A new route is closed until it is listed here as public."""

import asyncio
from functools import partial
from math import ceil
from typing import cast

from fastapi import FastAPI, Request, Response
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from givens.core.text.jsontext import LARGE_JSON
from givens.service.background import run
from givens.service.errors import RefusedError, StoreError
from givens.settings import Settings
from givens.web.compression import ENCODINGS, unpacked
from givens.web.security import sign_in, tokens
from givens.web.security.access import VISITOR, identify, right_for
from givens.web.security.cross_site import is_cross_site
from givens.web.security.limits import Allowance, nests_deeper, read_body

PUBLIC = frozenset({"/healthz", "/readyz", "/sign-in", "/sign-out", "/docs", "/openapi.json"})
_PUBLIC_BODY_BYTES = 4096
_MAX_NESTING = 100
_MARKS = (
    "x-session-id",
    "x-givens-action",
    "x-givens-reason",
    "x-givens-degraded",
    "etag",
    "retry-after",
    "retry-after-ms",
)


def install_middleware(app: FastAPI, settings: Settings) -> None:
    app.state.settings = settings
    app.include_router(sign_in.router)
    app.add_middleware(Guard, settings=settings)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_MARKS,
        )
    app.add_middleware(tokens.TokenCors)


class _TooOftenError(RefusedError):
    def __init__(self, limit: int, wait: float) -> None:
        super().__init__(429, "rate_limit_exceeded", f"This key is past its limit of {limit:,} requests a minute.")
        self.wait = wait


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._allowance = Allowance(settings.requests_per_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            unread = [await self._admit(scope, receive)]
        except ClientDisconnect:
            return None
        except (RefusedError, StoreError) as error:
            return await (await _refusal(Request(scope), error))(scope, receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        return await self._app(scope, replay, send)

    async def _admit(self, scope: Scope, receive: Receive) -> bytes:
        """Returns the body, which is not read until the caller is known."""
        settings, method, path = self._settings, scope["method"], scope["path"]
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        secret = tokens.token_in(scope, headers)
        if not (secret and path.startswith("/api/")) and is_cross_site(method, headers, settings.allowed_origins):
            raise RefusedError(403, "cross_site", "Another site's pages may call only if listed in allowed_origins.")
        size = headers.get("content-length", "")
        if path in PUBLIC or path.startswith("/static/"):
            return await read_body(receive, size, _PUBLIC_BODY_BYTES)

        services = scope["app"].state.services
        visitor = scope[VISITOR] = await (
            tokens.admit(scope, secret, services.tokens)
            if secret
            else identify(scope, headers, services.keyring, settings)
        )
        visitor.require(right_for(method, path))
        spender = visitor.token.hash if visitor.token else visitor.key.id if visitor.key else visitor.caller.owner
        if wait := self._allowance.spend(spender):
            raise _TooOftenError(settings.requests_per_minute, wait)
        body = await read_body(receive, size, settings.max_body_bytes)
        if body and (encoding := headers.get("content-encoding", "").strip().lower()) in ENCODINGS:
            body = await asyncio.to_thread(unpacked, body, encoding, settings.max_body_bytes)
            kept = [header for header in scope["headers"] if header[0] not in (b"content-encoding", b"content-length")]
            scope["headers"] = [*kept, (b"content-length", b"%d" % len(body))]
        # An upload starts with its boundary, and can hold any bytes at all.
        too_deep = partial(nests_deeper, body, _MAX_NESTING)
        if not body.startswith(b"--") and await run(too_deep, heavy=len(body) > LARGE_JSON):
            raise RefusedError(422, "too_deep", f"The request's JSON has more than {_MAX_NESTING} levels.")
        return body


async def _refusal(request: Request, error: RefusedError | StoreError) -> Response:
    unknown = isinstance(error, RefusedError) and error.status == 401
    if unknown and "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/v1/"):
        return sign_in.redirect(request)
    response = cast(Response, await request.app.exception_handlers[RefusedError](request, error))
    if unknown:
        response.headers["www-authenticate"] = "Bearer"
    if isinstance(error, _TooOftenError):
        response.headers["retry-after"] = str(ceil(error.wait))
    return response

"""The dashboard's sign-in. The cookie holds the key itself, so it works on every replica until that is revoked."""

import re
from urllib.parse import parse_qs, quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from givens.web.dashboard.rendering import page
from givens.web.security.access import COOKIE
from givens.web.services import Served

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)

_SECONDS = 12 * 3600
# Browsers take a backslash for a slash and skip tabs, either of which could turn a path into another site.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


def redirect(request: Request) -> Response:
    """To the form, which leads back to the page that was asked for, filters and all."""
    if request.method != "GET":
        return RedirectResponse("/sign-in", 303)
    path, query = quote(request.scope["path"]), quote(request.scope["query_string"], safe="%&=+")
    return RedirectResponse(f"/sign-in?{urlencode({'next': f'{path}?{query}' if query else path})}", 303)


@router.get("/sign-in")
async def form(request: Request) -> Response:
    return page(request, "sign_in.html", problem=None)


@router.post("/sign-in")
async def sign_in(request: Request, services: Served) -> Response:
    secret = parse_qs((await request.body()).decode(errors="replace")).get("key", [""])[0].strip()
    key = await services.keyring.find(secret)
    if key is None:
        return page(request, "sign_in.html", 401, problem="That key is unknown or revoked.")
    if key.role == "chat":
        return page(request, "sign_in.html", 403, problem="The dashboard needs a key with the role read or admin.")
    wanted = request.query_params.get("next", "")
    response = RedirectResponse(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
    # Behind a load balancer that ends TLS, only the browser's Origin may say so.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, secret, max_age=_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response

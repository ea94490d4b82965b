"""Turn whatever goes wrong outside a proxied exchange into one sentence, in the shape of the API that was called."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from givens.core.text.jsontext import dumps
from givens.formats.registry import format_for
from givens.schemas.common import invalid
from givens.service.errors import AmbiguousSessionError, ClashError, RefusedError, StoreError
from givens.web.dashboard.rendering import error_page


def handle_errors(app: FastAPI) -> None:
    for kind in (RefusedError, StoreError, ClashError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if _is_for_a_person(request):
        response = error_page(request, refusal)
        response.headers.update(headers or {})
        return response
    body = format_for(request.scope["path"].removeprefix("/v1/"), request.headers).error(refusal)
    if isinstance(refusal, AmbiguousSessionError):
        body["error"]["refs"] = refusal.refs
    return Response(dumps(body), refusal.status, headers, "application/json")


def _is_for_a_person(request: Request) -> bool:
    """A page of the dashboard, or any address that a browser was sent to."""
    if request.scope["path"].startswith(("/v1/", "/openai/")):
        return False
    is_page = getattr(request.scope.get("route"), "response_class", None) is HTMLResponse
    return is_page or "text/html" in request.headers.get("accept", "")


def as_refusal(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case StoreError():
            return RefusedError(503, "store_unavailable", "The database is unavailable.")
        case ClashError():
            return RefusedError(409, "conflict", "The session was changed or erased meanwhile.")
        case RequestValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                return RefusedError(400, "invalid_json", "The request's body is not valid JSON.")
            return invalid(first["loc"][1:] or first["loc"], first)
        case HTTPException():
            return RefusedError(error.status_code, HTTPStatus(error.status_code).name.lower(), f"{error.detail}.")
    return RefusedError(500, "internal_error", "Givens failed on this request. Its log has the cause.")

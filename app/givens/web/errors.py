"""Turn whatever goes wrong outside a proxied exchange into one sentence, in the shape of the API that was called."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from givens.core.text.jsontext import dumps, printable
from givens.service.errors import ClashError, RefusedError, StoreError

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_OPENAIS = ("/v1/chat/completions", "/v1/responses")
_ANTHROPIC_TYPES = _TYPES | {404: "not_found_error", 504: "timeout_error", 529: "overloaded_error"}


def openai_error(error: RefusedError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else _TYPES.get(error.status, "invalid_request_error")
    return {"error": {"message": printable(str(error)), "type": kind, "param": error.param, "code": error.code}}


def anthropic_error(error: RefusedError) -> dict[str, Any]:
    kind = _ANTHROPIC_TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": printable(str(error)), "code": error.code}}


def error_body(error: RefusedError, path: str, headers: Mapping[str, str]) -> dict[str, Any]:
    if path in _OPENAIS or not (path.startswith("/v1/messages") or "anthropic-version" in headers):
        return openai_error(error)
    return anthropic_error(error)


def handle_errors(app: FastAPI) -> None:
    for kind in (RefusedError, StoreError, ClashError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    body = error_body(refusal, request.scope["path"], request.headers)
    return Response(dumps(body), refusal.status, headers, "application/json")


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
            name = printable(".".join(map(str, first["loc"][1:] or first["loc"])))
            problem = first["msg"].removeprefix("Value error, ").rstrip(".")
            return RefusedError(422, "invalid_value", f"`{name}` is not valid: {problem}.", name)
        case HTTPException():
            return RefusedError(error.status_code, HTTPStatus(error.status_code).name.lower(), f"{error.detail}.")
    return RefusedError(500, "internal_error", "Givens failed on this request. Its log has the cause.")

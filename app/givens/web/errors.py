"""Turn whatever goes wrong outside a proxied exchange into one sentence, in the shape of the API that was called."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from givens.core.text.jsontext import dumps, printable
from givens.formats.registry import format_for
from givens.service.errors import ClashError, RefusedError, StoreError


def handle_errors(app: FastAPI) -> None:
    for kind in (RefusedError, StoreError, ClashError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    body = format_for(request.scope["path"].removeprefix("/v1/"), request.headers).error(refusal)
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

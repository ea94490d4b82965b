"""What the REST routes share."""

from typing import Annotated

from fastapi import Depends, Path, Response
from pydantic import BaseModel

from givens.core.text.jsontext import dumps
from givens.service.ids import check_session_id


async def _session_id(
    session_id: Annotated[str, Path(description="As in `X-Session-Id`, or a session's `ref`.", examples=["trip"])],
) -> str:
    return check_session_id(session_id)


SessionId = Annotated[str, Depends(_session_id)]


def respond(shape: object, status: int = 200, version: int | None = None) -> Response:
    """pydantic's own encoder refuses the lone surrogates that a conversation can hold."""
    headers = None if version is None else {"etag": f'"{version}"'}
    plain = shape.model_dump() if isinstance(shape, BaseModel) else shape
    return Response(dumps(plain), status, headers, "application/json")

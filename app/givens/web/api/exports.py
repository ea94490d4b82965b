"""A session as a file."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response

from givens.schemas.exports import Export, export_fields
from givens.web.api.common import SessionId
from givens.web.api.streaming import JsonStream
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])


@router.get("/export", response_model=Export, summary="The session with its ledger, turns and log")
async def export(
    services: Served,
    caller: Reader,
    session_id: SessionId,
    version: Annotated[int, Query(ge=2, le=2, description="Of the format.")] = 2,
) -> Response:
    key = await services.ledgers.key(caller, session_id)
    return download(JsonStream().respond(await export_fields(services.ledgers, caller, key.ref)), key.id, "json")


def download(response: Response, session_id: str, suffix: str) -> Response:
    name = re.sub(r"[^\w-]+", "_", session_id)
    response.headers["content-disposition"] = f'attachment; filename="{name}.{suffix}"'
    return response

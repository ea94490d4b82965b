"""A session as a file."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from givens.schemas.exports import AnyExport
from givens.schemas.ledger import LedgerOut
from givens.schemas.sessions import SessionOut
from givens.schemas.turns import event_fields, turn_fields
from givens.web.api.common import SessionId
from givens.web.api.compact import compact
from givens.web.api.streaming import JsonStream
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])


@router.get("/export", response_model=AnyExport, summary="The session with its ledger, turns and log")
async def export(
    services: Served,
    caller: Reader,
    session_id: SessionId,
    version: Annotated[int, Query(ge=1, le=2, description="In 2, each message stands once.")] = 1,
) -> Response:
    """In version 1 each turn holds its prompts whole, so its size grows with the square of the session's length."""
    ledgers = services.ledgers
    row = await ledgers.row(caller, session_id)
    now, (decisions, verdicts) = await ledgers.ledger(caller, row.ref), await ledgers.decisions(caller, row.ref)
    log = await ledgers.events(caller, row.ref)
    whole: dict[str, Any] = {
        "session": SessionOut.of(row).model_dump(),
        "ledger": lambda: LedgerOut.of(now.version, now.ledger, now.profile_shape).model_dump(),
    }
    if version == 2:
        whole = {"version": 2} | whole | compact(decisions, verdicts, log)
    else:
        whole |= {"turns": (turn_fields(tried, verdicts) for tried in decisions), "events": map(event_fields, log)}
    return download(JsonStream().respond(whole), row.id, "json")


def download(response: Response, session_id: str, suffix: str) -> Response:
    name = re.sub(r"[^\w-]+", "_", session_id)
    response.headers["content-disposition"] = f'attachment; filename="{name}.{suffix}"'
    return response

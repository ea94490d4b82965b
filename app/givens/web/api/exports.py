"""A session as a file."""

import re

from fastapi import APIRouter, Response

from givens.web.api.shapes.common import SessionId, respond
from givens.web.api.shapes.ledger import LedgerOut
from givens.web.api.shapes.sessions import Export, SessionOut
from givens.web.api.shapes.turns import EventOut, TurnOut, by_node
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])


@router.get("/export", response_model=Export, summary="The session with its ledger, turns and log")
async def export(services: Served, caller: Reader, session_id: SessionId) -> Response:
    ledgers = services.ledgers
    key = await ledgers.key(caller, session_id)
    session_id = key.ref
    now, (records, verdicts) = await ledgers.ledger(caller, session_id), await ledgers.turns(caller, session_id)
    whole = Export(
        session=SessionOut.of(await ledgers.row(caller, session_id)),
        ledger=LedgerOut.of(now.version, now.ledger, now.profile_shape),
        turns=[TurnOut.of(attempts, verdicts) for attempts in by_node(records).values()],
        events=[EventOut.of(entry) for entry in await ledgers.events(caller, session_id)],
    )
    return download(respond(whole), key.id, "json")


def download(response: Response, session_id: str, suffix: str) -> Response:
    name = re.sub(r"[^\w-]+", "_", session_id)
    response.headers["content-disposition"] = f'attachment; filename="{name}.{suffix}"'
    return response

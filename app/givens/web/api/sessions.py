"""Sessions, and what can be read from one or done to it as a whole."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from givens.core.ledger.events import ClockSet
from givens.schemas import sessions as shapes
from givens.schemas.common import timestamp
from givens.schemas.filters import Limit
from givens.service.cost.bill import Bill
from givens.service.sessions.verify import Verification
from givens.web.api.common import SessionId, respond
from givens.web.api.filters import Searched
from givens.web.security.access import Known
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions", tags=["Sessions"])


@router.get("", response_model=shapes.SessionPage, summary="List sessions, the last used first")
async def list_sessions(
    services: Served,
    caller: Known,
    search: Searched,
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Limit = 50,
) -> Response:
    """A session is listed if one of its requests meets all the filters at once."""
    return respond(shapes.SessionPage.of(*await services.ledgers.reports.sessions(caller, search, after, limit)))


@router.put("/{session_id}", response_model=shapes.SessionOut, summary="Create a session ahead of its first message")
async def create_session(
    services: Served, caller: Known, session_id: SessionId, body: shapes.SessionSettings | None = None
) -> Response:
    clock = ClockSet(body.timezone, body.today) if body and body.model_fields_set else None
    return respond(shapes.SessionOut.of(await services.ledgers.create(caller, session_id, clock)))


@router.post("/{session_id}/tokens", response_model=shapes.TokenOut, status_code=201, summary="A token for a browser")
async def create_token(services: Served, caller: Known, session_id: SessionId, body: shapes.TokenRequest) -> Response:
    """It opens this session's `ledger`, `fields`, `recap` and `stream` to any origin, and with `edit` its `items`."""
    key = await services.ledgers.key(caller, session_id)
    token, expires = await services.tokens.issue(key, caller, body.role, body.seconds)
    return respond(shapes.TokenOut(token=token, expires=timestamp(expires)), 201)


@router.get("/{session_id}", response_model=shapes.SessionOut, summary="Read a session")
async def read_session(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(shapes.SessionOut.of(await services.ledgers.row(caller, session_id)))


@router.delete(
    "/{session_id}",
    response_model=shapes.Branches,
    responses={204: {"description": "No branch of it is left."}},
    summary="Erase a session and all of its text",
)
async def erase_session(
    services: Served,
    caller: Known,
    session_id: SessionId,
    branches: Annotated[bool, Query(description="Erase its branches, and theirs, too.")] = False,
) -> Response:
    left = await services.ledgers.erase(caller, session_id, branches=branches)
    return respond(shapes.Branches.of(left)) if left else Response(status_code=204)


@router.get("/{session_id}/branches", response_model=shapes.Branches, summary="The sessions that inherit from it")
async def list_branches(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(shapes.Branches.of(await services.ledgers.branches(caller, session_id)))


@router.get("/{session_id}/brief", response_model=shapes.BriefOut, summary="What a restart would send now")
async def read_brief(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(shapes.BriefOut(messages=await services.ledgers.brief(caller, session_id)))


@router.get("/{session_id}/recap", response_model=shapes.Recap, summary="The ledger as readable text")
async def read_recap(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(shapes.Recap(recap=await services.ledgers.recap(caller, session_id)))


@router.get("/{session_id}/bill", response_model=Bill, summary="Its tokens and their cost")
async def read_bill(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(await services.ledgers.bill(caller, session_id))


@router.post("/{session_id}/restart", response_model=shapes.Restarting, summary="Make the next turn a restart")
async def restart(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(shapes.Restarting(version=await services.ledgers.restart(caller, session_id)))


@router.post("/{session_id}/branches", response_model=shapes.Created, status_code=201, summary="Start a branch")
async def branch(services: Served, caller: Known, session_id: SessionId) -> Response:
    """A new session that inherits only what is confirmed."""
    key = await services.ledgers.branch(caller, session_id)
    return respond(shapes.Created(id=key.id, ref=key.ref), 201)


@router.post(
    "/{session_id}/verify", response_model=Verification, summary="Run the brief afresh, and compare the answers"
)
async def verify(
    services: Served, caller: Known, session_id: SessionId, body: shapes.VerifyRequest | None = None
) -> Response:
    body = body or shapes.VerifyRequest()
    return respond(await services.ledgers.verify(caller, session_id, body.runs, body.model))

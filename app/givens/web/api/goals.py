"""A session's goals."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from givens.schemas.ledger import GoalChange, GoalOut, LedgerOut
from givens.web.api.common import SessionId, respond
from givens.web.api.items import Expected
from givens.web.security.access import Editor
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Ledger"])

_CURRENT = "current"
GoalId = Annotated[str, Path(description=f"A goal's `id`, or `{_CURRENT}`.", examples=["g1"])]


@router.patch("/goals/{goal_id}", response_model=GoalOut, summary="Fix a goal's shape, or free it")
async def change_goal(
    services: Served, caller: Editor, session_id: SessionId, goal_id: GoalId, change: GoalChange, expected: Expected
) -> Response:
    named = None if goal_id == _CURRENT else goal_id
    now = await services.ledgers.fix_shape(caller, session_id, named, change.shape, expected)
    goals = LedgerOut.of(now.version, now.ledger, now.profile_shape).goals
    return respond(next(goal for goal in goals if goal.id == (named or now.ledger.goal)), version=now.version)

"""A session's ledger: its items, its goals and its fields."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Response

from givens.core.ledger.events import Edited
from givens.schemas.fields import FieldsOut, fields_in
from givens.schemas.ledger import GoalChange, GoalOut, ItemChange, ItemOut, LedgerOut, NewItem
from givens.service.errors import RefusedError
from givens.web.api.common import SessionId, respond
from givens.web.security.access import Known
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Ledger"])


async def _expected(
    if_match: Annotated[str | None, Header(description="The ledger's `version`.")] = None,
) -> int | None:
    if if_match is None or if_match.strip() == "*":
        return None
    try:
        return int(if_match.strip().removeprefix("W/").strip('"'))
    except ValueError:
        raise RefusedError(412, "stale_version", "If-Match is not a version of this ledger.") from None


Expected = Annotated[int | None, Depends(_expected)]
ItemId = Annotated[str, Path(description="An item's `id`.", examples=["i1"])]
GoalId = Annotated[str, Path(description="A goal's `id`, or `current`.", examples=["g1"])]


@router.get("/ledger", response_model=LedgerOut, summary="The ledger, now or at the end of an earlier turn")
async def read_ledger(
    services: Served,
    caller: Known,
    session_id: SessionId,
    turn: Annotated[int | None, Query(ge=0, description="A turn's `number`, on the present branch.")] = None,
) -> Response:
    found = await services.ledgers.ledger(caller, session_id, turn)
    return respond(await asyncio.to_thread(LedgerOut.of, found), version=found.version)


@router.post("/items", response_model=ItemOut, status_code=201, summary="Add an item")
async def add_item(
    services: Served, caller: Known, session_id: SessionId, new: NewItem, expected: Expected
) -> Response:
    version, item = await services.ledgers.add(caller, session_id, new.entered, expected)
    return respond(ItemOut.of(item), 201, version)


@router.patch(
    "/items/{item_id}", response_model=ItemOut, summary="Confirm, answer, reword, withdraw or reinstate an item"
)
async def change_item(
    services: Served, caller: Known, session_id: SessionId, item_id: ItemId, change: ItemChange, expected: Expected
) -> Response:
    """To answer a question, confirm it with the answer as `text`. To reinstate an item, give it its old status."""
    edit = Edited(item_id, change.status, change.text, change.blocking)
    version, item = await services.ledgers.edit(caller, session_id, edit, expected)
    return respond(ItemOut.of(item), version=version)


@router.patch("/goals/{goal_id}", response_model=GoalOut, summary="Fix a goal's shape, or free it")
async def change_goal(
    services: Served, caller: Known, session_id: SessionId, goal_id: GoalId, change: GoalChange, expected: Expected
) -> Response:
    named = None if goal_id == "current" else goal_id
    now = await services.ledgers.fix_shape(caller, session_id, named, change.shape, expected)
    goals = LedgerOut.of(now).goals
    return respond(next(goal for goal in goals if goal.id == (named or now.ledger.goal)), version=now.version)


@router.get("/fields", response_model=FieldsOut, summary="The typed values of the declared fields")
async def read_fields(services: Served, caller: Known, session_id: SessionId) -> Response:
    return respond(FieldsOut.of(*await services.ledgers.fields(caller, session_id)))


@router.put("/fields", response_model=FieldsOut, summary="Declare fields from a JSON Schema")
async def declare_fields(services: Served, caller: Known, session_id: SessionId, schema: dict[str, Any]) -> Response:
    """Each property is a field, and its `description` is the question. The session is created if need be."""
    await services.ledgers.declare(caller, session_id, fields_in(schema))
    return await read_fields(services, caller, session_id)

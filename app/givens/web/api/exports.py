"""A session as a file: whole, or as a task for `givens eval`."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response

from givens.core.chat.messages import is_system, text_of
from givens.schemas.exports import Export, read_export
from givens.schemas.sessions import EvalTask
from givens.service.errors import RefusedError
from givens.service.sessions.task import shards_of
from givens.web.api.common import SessionId, respond
from givens.web.api.streaming import JsonStream
from givens.web.security.access import Known
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


@router.get("/export", response_model=Export, summary="The session with its ledger, turns and log")
async def export(
    services: Served,
    caller: Known,
    session_id: SessionId,
    version: Annotated[int, Query(ge=2, le=2, description="Of the format.")] = 2,
) -> Response:
    key = await services.ledgers.key(caller, session_id)
    return _download(JsonStream().respond(await read_export(services.ledgers, caller, key.ref)), key.id, "json")


@router.get("/task", response_model=list[EvalTask], summary="The current goal as a task file for `givens eval`")
async def export_task(
    services: Served,
    caller: Known,
    session_id: SessionId,
    answer: Annotated[
        str, Query(pattern=r"\S", max_length=1000, description="The right number or short text.", examples=["360"])
    ],
) -> Response:
    ledgers = services.ledgers
    shards = shards_of((await ledgers.ledger(caller, session_id)).ledger)
    if not shards:
        raise RefusedError(422, "empty_brief", "Nothing has been said under this session's goal, so there is no task.")
    name = (await ledgers.key(caller, session_id)).id
    task = EvalTask(
        id=name,
        kind="math" if _NUMBER.fullmatch(answer.strip()) else "text",
        question="\n".join(shards),
        shards=shards,
        system="\n\n".join(map(text_of, filter(is_system, await ledgers.brief(caller, session_id)))).strip() or None,
        answer=answer.strip(),
    )
    return _download(respond([task.model_dump()]), name, "task.json")


def _download(response: Response, session_id: str, suffix: str) -> Response:
    name = re.sub(r"[^\w-]+", "_", session_id)
    response.headers["content-disposition"] = f'attachment; filename="{name}.{suffix}"'
    return response

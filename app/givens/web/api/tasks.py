"""A session's goal as a task for `givens eval`."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import RootModel

from givens.core.chat.messages import is_system, text_of
from givens.schemas import examples
from givens.schemas.common import example
from givens.schemas.sessions import EvalTask
from givens.service.errors import RefusedError
from givens.service.sessions.task import shards_of
from givens.web.api.common import SessionId, respond
from givens.web.api.exports import download
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class TaskFile(RootModel[list[EvalTask]]):
    model_config = example([examples.TASK])


@router.get("/task", response_model=TaskFile, summary="The current goal as a task file for `givens eval`")
async def export_task(
    services: Served,
    caller: Reader,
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
    return download(respond(TaskFile([task])), name, "task.json")

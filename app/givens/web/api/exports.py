"""A session as a file."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import RootModel

from givens.core.chat.messages import is_system, is_tool_result, text_of
from givens.service.errors import RefusedError
from givens.web.api.shapes import examples
from givens.web.api.shapes.common import SessionId, example, respond
from givens.web.api.shapes.ledger import LedgerOut
from givens.web.api.shapes.sessions import EvalTask, Export, SessionOut
from givens.web.api.shapes.turns import EventOut, TurnOut, by_node
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class TaskFile(RootModel[list[EvalTask]]):
    model_config = example([examples.TASK])


@router.get("/export", response_model=Export, summary="The session with its ledger, turns and log")
async def export(services: Served, caller: Reader, session_id: SessionId) -> Response:
    ledgers = services.ledgers
    now, (records, verdicts) = await ledgers.ledger(caller, session_id), await ledgers.turns(caller, session_id)
    whole = Export(
        session=SessionOut.of(await ledgers.row(caller, session_id)),
        ledger=LedgerOut.of(now.version, now.ledger),
        turns=[TurnOut.of(attempts, verdicts) for attempts in by_node(records).values()],
        events=[EventOut.of(entry) for entry in await ledgers.events(caller, session_id)],
    )
    return _download(respond(whole), session_id, "json")


@router.get("/task", response_model=TaskFile, summary="The current goal as a task file for `givens eval`")
async def export_task(
    services: Served,
    caller: Reader,
    session_id: SessionId,
    answer: Annotated[
        str, Query(pattern=r"\S", max_length=1000, description="The right number or short text.", examples=["360"])
    ],
) -> Response:
    ledger = (await services.ledgers.ledger(caller, session_id)).ledger
    items = [item for item in ledger.items.values() if item.goal in (ledger.goal, None) and item.kind != "remark"]
    turns = {item.source.turn for item in items if item.source.role == "user"}
    said = [
        (node, text_of(message))
        for node, step in ledger.path.items()
        for message in step.messages
        if step.turn in turns and message["role"] == "user"
    ]
    # What a person entered over REST is part of the task, though no message holds it.
    said += [(item.seq, item.statement) for item in items if item.is_stated and item.source.role == "rest"]
    shards = [text for _, text in sorted(said) if text.strip()]
    brief = await services.ledgers.brief(caller, session_id, afresh=True)
    # A reply that the user chose from is part of the task. One that reports on a tool's result may hold the answer.
    roles = ("user",) if any(map(is_tool_result, brief)) else ("user", "assistant")
    question = "\n\n".join(text_of(message) for message in brief if message["role"] in roles)
    if not (shards and question.strip()):
        raise RefusedError(422, "empty_brief", "Nothing has been said under this session's goal, so there is no task.")
    task = EvalTask(
        id=session_id,
        kind="math" if _NUMBER.fullmatch(answer.strip()) else "text",
        question=question,
        shards=shards,
        system="\n\n".join(map(text_of, filter(is_system, brief))).strip() or None,
        answer=answer.strip(),
    )
    return _download(respond(TaskFile([task])), session_id, "task.json")


def _download(response: Response, session_id: str, suffix: str) -> Response:
    name = re.sub(r"[^\w-]+", "_", session_id)
    response.headers["content-disposition"] = f'attachment; filename="{name}.{suffix}"'
    return response

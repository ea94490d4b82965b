"""Recorded conversations, in the format of the paper's or from an earlier run, as scripts to replay."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from givens.evals.errors import EvalError
from givens.evals.log import Log
from givens.evals.rows import cause, read_rows
from givens.evals.scripts import Script, TurnKind, UserTurn
from givens.evals.settings import Setting
from givens.evals.tasks import Task


class RecordedMessage(BaseModel):
    role: str
    content: str
    shard_id: int | None = None
    kind: str | None = None


class Recording(BaseModel):
    task_id: str
    setting: str = "sharded"
    correct: bool | None = None
    messages: list[RecordedMessage]

    def said_by(self, role: str) -> list[RecordedMessage]:
        return [message for message in self.messages if message.role == role]


def read_recordings(path: Path, tasks: Sequence[Task]) -> list[tuple[Task, Recording]]:
    """The recordings of these tasks."""
    # The paper's recordings have a dash where its task ids have a slash.
    by_id = {task.id.replace("/", "-"): task for task in tasks}
    found = []
    for number, row in enumerate(read_rows(path), 1):
        try:
            recording = Recording.model_validate(row)
        except ValidationError as error:
            raise EvalError(f"{path}, row {number}: {cause(error)}.") from error
        if task := by_id.get(recording.task_id.replace("/", "-")):
            found.append((task, recording))
    return found


def replay_scripts(path: Path, tasks: Sequence[Task]) -> dict[str, list[Script]]:
    """By task id, the sharded conversations in which the user got to say everything."""
    scripts: dict[str, list[Script]] = {task.id: [] for task in tasks}
    if path.is_dir():
        for past in sorted(Log(path).read(), key=lambda conversation: conversation.key):
            if past.setting is Setting.SHARDED and not past.error and past.task in tasks:
                replies = tuple(turn.reply for turn in past.turns)
                scripts[past.task.id].append(past.script.model_copy(update={"recorded": replies}))
        return scripts
    for task, recording in read_recordings(path, tasks):
        if recording.setting == "sharded" and (script := _script(task, recording, len(scripts[task.id]))):
            scripts[task.id].append(script)
    return scripts


def _script(task: Task, recording: Recording, order: int) -> Script | None:
    asked, replies = recording.said_by("user"), recording.said_by("assistant")
    unsaid = set(range(1, len(task.shards) + 1))
    turns: list[UserTurn] = []
    for message in asked:
        kind: TurnKind = "goal" if not turns else "fact" if message.shard_id in unsaid else "remark"
        unsaid -= {message.shard_id}
        turns.append(UserTurn(text=message.content, shard=message.content, kind=kind, facts_to_come=bool(unsaid)))
    # The paper's user stops at the first right answer. What it left unsaid then cannot be held against another model.
    if unsaid or len(replies) != len(asked):
        return None
    return Script(task_id=task.id, order=order, turns=tuple(turns), recorded=tuple(reply.content for reply in replies))

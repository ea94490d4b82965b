"""The saved conversations of a run. Each file stands alone, and holds all that scoring needs."""

import hashlib
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from givens.evals.calls import ModelCall
from givens.evals.errors import EvalError
from givens.evals.files import write_whole
from givens.evals.rows import cause
from givens.evals.scripts import Script
from givens.evals.settings import Setting
from givens.evals.tasks import Task

Key = tuple[Setting, str, int]


class Conditions(BaseModel):
    """What must be equal for two conversations to be compared."""

    model: str
    temperature: float
    max_tokens: int
    seed: int
    replay: bool


class Turn(BaseModel):
    user: str
    reply: str
    recorded: bool = False
    """The reply is a recording's, and says nothing about the model under test."""
    cut: bool = False
    seconds: float = 0
    action: str | None = None
    reason: str | None = None
    degraded: str | None = None
    shards: tuple[int, ...] = ()
    """Those that the user who answers chose to say, by their place in the script."""
    matched: bool | None = None
    """Whether the reply before asked for them."""

    @property
    def from_model(self) -> bool:
        return self.action not in ("block", "recap")


class Conversation(BaseModel):
    setting: Setting
    task: Task
    row: int
    """The task's place among the usable tasks of its file, from 0."""
    script: Script
    conditions: Conditions
    proxy: dict[str, str] = {}
    """How the proxy was set up, in the settings that use one."""
    system: str
    turns: list[Turn] = []
    calls: list[ModelCall] = []
    error: str | None = None
    ledger: dict[str, Any] | None = None
    decisions: dict[str, Any] | None = None

    @property
    def key(self) -> Key:
        return self.setting, self.task.id, self.script.order


@dataclass(frozen=True)
class Selection:
    """The part of a run to play, or to report on. By default, all of it."""

    offset: int = 0
    limit: int | None = None
    orders: int | None = None
    settings: Collection[Setting] = ()

    def __contains__(self, conversation: Conversation) -> bool:
        return (
            conversation.row >= self.offset
            and (self.limit is None or conversation.row < self.offset + self.limit)
            and (self.orders is None or conversation.script.order < self.orders)
            and (not self.settings or conversation.setting in self.settings)
        )


class Log:
    def __init__(self, out: Path) -> None:
        self._folder = out / "conversations"

    def read(self) -> list[Conversation]:
        conversations = []
        for path in sorted(path for setting in Setting for path in self._folder.glob(f"{setting}/*.json")):
            try:
                conversations.append(Conversation.model_validate_json(path.read_bytes()))
            except FileNotFoundError:
                # Another run in the same folder is starting a setting afresh.
                continue
            except ValidationError as error:
                raise EvalError(f"{path} is damaged ({cause(error)}); delete it to have it run again.") from error
        return conversations

    def write(self, conversation: Conversation) -> None:
        setting, task_id, order = conversation.key
        # The hash keeps apart ids that differ only in case, or in characters that a file name cannot hold.
        name = re.sub(r"[^A-Za-z0-9]+", "-", task_id)[:60] + "." + hashlib.sha256(task_id.encode()).hexdigest()[:8]
        write_whole(self._folder / setting / f"{name}.{order}.json", conversation.model_dump_json().encode())

    def forget(self, setting: Setting) -> None:
        if (self._folder / setting).exists():
            shutil.rmtree(self._folder / setting)

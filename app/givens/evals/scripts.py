"""What the simulated user says, turn by turn, and what each turn truly is.

The user says one shard a turn, word for word, whatever the reply. In a task with corrections the wrong values come
first, and are put right once everything has been said.
"""

from collections.abc import Sequence
from random import Random
from string import Template
from typing import Literal

from pydantic import BaseModel, ConfigDict

from givens.evals.tasks import Task
from givens.evals.wording import template

TurnKind = Literal["goal", "fact", "passage", "correction", "remark"]


class UserTurn(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    kind: TurnKind
    """`goal` is the first shard, and a `passage` stands alone. A `remark`, in recordings only, adds no shard."""
    shard: str
    """The part of `text` that states something: all of it, but for the words that introduce a correction."""
    facts_to_come: bool
    """Whether a later turn adds a fact. Corrections do not count, since nobody could know to wait for them."""
    corrects: int | None = None
    """The index of the earlier turn whose text a correction replaces."""


class Script(BaseModel):
    model_config = ConfigDict(frozen=True)

    task_id: str
    order: int
    turns: tuple[UserTurn, ...]
    session_id: str = ""
    """The X-Session-Id under which the script is played."""
    recorded: tuple[str, ...] = ()
    """In a replay, the recorded reply to each turn."""

    @property
    def true_shards(self) -> list[str]:
        """In the script's order, with every correction applied."""
        corrected = {turn.corrects: turn.shard for turn in self.turns if turn.kind == "correction"}
        return [corrected.get(place, turn.shard) for place, turn in enumerate(self.turns) if turn.kind != "correction"]


def write_script(task: Task, order: int, seed: int) -> Script:
    # Seeded per task, so that adding rows or settings to a run changes no other conversation.
    random = Random(f"{seed}/{task.id}/{order}")
    first, *rest = task.shards
    if order:
        random.shuffle(rest)
    shards = [first, *rest]

    alone = task.kind == "translation"
    turns = [
        UserTurn(
            text=shard.wrong or shard.text,
            shard=shard.wrong or shard.text,
            kind="passage" if alone else "fact" if index else "goal",
            facts_to_come=not alone and index < len(rest),
        )
        for index, shard in enumerate(shards)
    ]
    for index, shard in enumerate(shards):
        if shard.wrong:
            text = Template(random.choice(template("corrections").splitlines())).substitute(shard=shard.text)
            turns.append(UserTurn(text=text, shard=shard.text, kind="correction", facts_to_come=False, corrects=index))
    return Script(task_id=task.id, order=order, turns=tuple(turns))


def bullets(turns: Sequence[UserTurn]) -> str:
    return "\n".join(f"- {turn.text}" for turn in turns)

"""Read files of recorded conversations, and choose rows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from givens.evals.errors import EvalError
from givens.evals.replay.conversations import Conversation, RowError, exchanges_of, lower_keys
from givens.evals.replay.exports import exchanges_in_export, is_export
from givens.evals.rows import read_values
from givens.service.errors import RefusedError


@dataclass(frozen=True, slots=True)
class Selection:
    """Which rows of each file to play."""

    offset: int = 0
    every: int = 1
    others: bool = False
    """All the rows that `offset` and `every` leave out."""
    limit: int | None = None

    def among(self, count: int) -> list[int]:
        picked = range(self.offset, count, self.every)
        return [row for row in range(count) if (row in picked) != self.others][: self.limit]


def load_conversations(paths: Sequence[Path], selection: Selection) -> list[Conversation]:
    conversations = []
    for path in dict.fromkeys(paths):
        rows = _rows(path)
        for index in selection.among(len(rows)):
            place, row = rows[index]
            try:
                conversations.append(_conversation(path, index, row))
            except (RowError, RefusedError) as error:
                raise EvalError(f"{path}, {place}: {str(error).rstrip('.')}.") from None
    if not conversations:
        raise EvalError("No row is left to play. Check --offset, --every and --others.")
    return conversations


def _rows(path: Path) -> list[tuple[str, Any]]:
    """Each with the words that lead a person to it."""
    values = read_values(path)
    rows = [(f"line {line}", value) for line, value in values]
    if len(values) == 1 and isinstance(whole := values[0][1], list) and not _is_messages(whole):
        rows = [(f"row {number}", row) for number, row in enumerate(whole, 1)]
    if not rows:
        raise EvalError(f"{path} holds no rows.")
    return rows


def _is_messages(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, dict) and "role" in lower_keys(one) for one in value)


def _conversation(path: Path, index: int, row: Any) -> Conversation:
    row = {"messages": row} if _is_messages(row) else lower_keys(row)
    if isinstance(row, dict) and is_export(row):
        name = row["session"].get("id") if isinstance(row["session"], dict) else None
        exchanges = exchanges_in_export(row)
    elif isinstance(row, dict) and "messages" in row:
        name, exchanges = row.get("id"), exchanges_of(row)
    else:
        raise RowError("a row must be an object with `messages`, or a session that Givens exported")
    return Conversation(str(path), index, f"row {index}" if name is None else str(name), exchanges)

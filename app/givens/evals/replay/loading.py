"""Read files of recorded conversations, and choose rows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from givens.evals.errors import EvalError
from givens.evals.replay.conversations import Conversation, RowError, lower_keys, requests_of
from givens.evals.replay.exports import is_export, requests_in_export
from givens.evals.replay.joining import Row, joined
from givens.evals.replay.logs import EXPECTED, request_in
from givens.evals.rows import read_values
from givens.formats.checks import as_dict
from givens.service.errors import RefusedError


@dataclass(frozen=True, slots=True)
class Selection:
    """Which conversations of each file to play."""

    offset: int = 0
    every: int = 1
    others: bool = False
    """All the rows that `offset` and `every` leave out."""
    limit: int | None = None

    def among(self, count: int) -> list[int]:
        picked = range(self.offset, count, self.every)
        return [row for row in range(count) if (row in picked) != self.others][: self.limit]


def load_conversations(paths: Sequence[Path], selection: Selection) -> tuple[list[Conversation], int]:
    """Also returns how many rows had nothing to play."""
    conversations, skipped = [], 0
    for path in dict.fromkeys(paths):
        sessions, rows = [], []
        for index, (place, raw) in enumerate(_rows(path)):
            row = {"messages": raw} if _is_messages(raw) else lower_keys(raw)
            try:
                exported = isinstance(row, dict) and is_export(row)
                body = None if exported else request_in(row)
                requests = requests_in_export(row) if exported else requests_of(body) if body else ()
            except (RowError, RefusedError) as error:
                raise EvalError(f"{path}, {place}: {str(error).rstrip('.')}.") from None
            name = _first(as_dict(row["session"]) if exported else row, "id", "conversation_id", "request_id")
            conversation = Conversation(str(path), index, name or f"row {index}", requests)
            if not requests:
                skipped += 1
            elif exported:
                sessions.append(conversation)
            else:
                session = _first(row, "session_id", "sessionid", "conversation_id", "trace_id", "traceid")
                rows.append(Row(conversation, session, _first(row, "starttime", "start_time", "timestamp")))
        found = sorted([*sessions, *joined(rows)], key=lambda conversation: conversation.row)
        conversations += [found[index] for index in selection.among(len(found))]
    if not conversations:
        why = f"Rows with no message from a user: {skipped:,}." if skipped else "Check --offset, --every and --others."
        raise EvalError(f"No row is left to play. {why}")
    return conversations, skipped


def _rows(path: Path) -> list[tuple[str, Any]]:
    """Each with the words that lead a person to it."""
    try:
        values = read_values(path)
    except EvalError as error:
        raise EvalError(f"{error} In a file of JSON, {EXPECTED}.") if path.is_file() else error from None
    rows = [(f"line {line}", value) for line, value in values]
    if len(values) == 1:
        # As Langfuse and LiteLLM give a page of rows, a trace or a session.
        whole = next(filter(None, map(as_dict(values[0][1]).get, ("data", "observations", "traces"))), values[0][1])
        if isinstance(whole, list) and not _is_messages(whole):
            rows = [(f"row {number}", row) for number, row in enumerate(whole, 1)]
    if not rows:
        raise EvalError(f"{path} holds no rows.")
    return rows


def _is_messages(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, dict) and "role" in lower_keys(one) for one in value)


def _first(row: dict[str, Any], *names: str) -> str:
    return next((str(row[name]) for name in names if row.get(name) is not None), "")

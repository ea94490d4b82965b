"""A session as a file."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from givens.core.chat.messages import Message
from givens.core.ledger.events import Entry
from givens.core.text.jsontext import dumps, loads
from givens.schemas.compact import compact
from givens.schemas.ledger import LedgerOut
from givens.schemas.sessions import SessionOut
from givens.schemas.turns import EventOut
from givens.service.ports import Caller
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.queries import Verdicts
from givens.service.sessions.reader import SessionReader, Versioned

Ranges: TypeAlias = list[list[int]]


class CompactTurn(BaseModel):
    """Its other fields are those of `TurnOut`."""

    model_config = ConfigDict(extra="allow")

    received: Ranges = Field(description="Pairs of a start and an end in `messages`. The end is not included.")
    prompt: Ranges | None
    shadow_prompt: Ranges | None
    reply: int | None = Field(description="A position in `messages`.")
    options: int = Field(description="A position in `options`.")


class Export(BaseModel):
    version: Literal[2]
    session: SessionOut
    ledger: LedgerOut
    turns: list[CompactTurn]
    events: list[EventOut] = Field(description="Their `messages`, and their view's, are ranges too.")
    messages: list[Message]
    options: list[dict[str, Any]] = Field(description="The requests' tools and sampling settings.")

    @classmethod
    def of(cls, lazy: dict[str, Any]) -> Self:
        whole = {name: list(v) if isinstance(v, Iterator) else v() if callable(v) else v for name, v in lazy.items()}
        return cls(**loads(dumps(whole)))


async def read_export(reader: SessionReader, caller: Caller, ref: str) -> dict[str, Any]:
    row, now = await reader.row(caller, ref), await reader.ledger(caller, ref)
    return lazy_export(row, now, *await reader.decisions(caller, ref), await reader.events(caller, ref))


def lazy_export(
    row: SessionRow, now: Versioned, decisions: Iterable[list[TurnRecord]], verdicts: Verdicts, log: list[Entry]
) -> dict[str, Any]:
    """A value may be an iterator or a function, so that a long session is never in memory whole."""
    head = {"version": 2, "session": SessionOut.of(row).model_dump(), "ledger": lambda: LedgerOut.of(now).model_dump()}
    return head | compact(decisions, verdicts, log)

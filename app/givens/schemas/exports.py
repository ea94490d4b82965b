"""A session as a file."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from givens.core.chat.messages import Message
from givens.schemas import examples
from givens.schemas.common import example
from givens.schemas.compact import compact
from givens.schemas.ledger import LedgerOut
from givens.schemas.sessions import SessionOut
from givens.schemas.turns import EventOut
from givens.service.ports import Caller
from givens.service.sessions.reader import SessionReader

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
    model_config = example(examples.EXPORT)

    version: Literal[2]
    session: SessionOut
    ledger: LedgerOut
    turns: list[CompactTurn]
    events: list[EventOut] = Field(description="Their `messages`, and their view's, are ranges too.")
    messages: list[Message]
    options: list[dict[str, Any]] = Field(description="The requests' tools and sampling settings.")


async def export_fields(reader: SessionReader, caller: Caller, ref: str) -> dict[str, Any]:
    """A value may be an iterator or a function, so that a long session is never in memory whole."""
    row, now = await reader.row(caller, ref), await reader.ledger(caller, ref)
    decisions, verdicts = await reader.decisions(caller, ref)
    return {
        "version": 2,
        "session": SessionOut.of(row).model_dump(),
        "ledger": lambda: LedgerOut.of(now.version, now.ledger, now.profile_shape).model_dump(),
    } | compact(decisions, verdicts, await reader.events(caller, ref))

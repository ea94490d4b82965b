"""A session as a file, in both versions."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, RootModel

from givens.core.chat.messages import Message
from givens.schemas import examples
from givens.schemas.common import example
from givens.schemas.ledger import LedgerOut
from givens.schemas.sessions import SessionOut
from givens.schemas.turns import EventOut, TurnOut

Ranges: TypeAlias = list[list[int]]


class Export(BaseModel):
    model_config = example(examples.EXPORT)

    session: SessionOut
    ledger: LedgerOut
    turns: list[TurnOut]
    events: list[EventOut]


class CompactTurn(BaseModel):
    """Its other fields are those of `TurnOut`."""

    model_config = ConfigDict(extra="allow")

    received: Ranges = Field(description="Pairs of a start and an end in `messages`. The end is not included.")
    prompt: Ranges | None
    shadow_prompt: Ranges | None
    reply: int | None = Field(description="A position in `messages`.")
    options: int = Field(description="A position in `options`.")


class CompactExport(BaseModel):
    version: Literal[2]
    session: SessionOut
    ledger: LedgerOut
    turns: list[CompactTurn]
    events: list[EventOut] = Field(description="Their `messages`, and their view's, are ranges too.")
    messages: list[Message]
    options: list[dict[str, Any]] = Field(description="The requests' tools and sampling settings.")


class AnyExport(RootModel[Export | CompactExport]):
    model_config = example(examples.EXPORT)

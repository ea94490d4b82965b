"""What is kept about each request, so that its decision can be explained afterwards."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from givens.core.chat.messages import Message
from givens.core.ledger.events import Decision

Mode: TypeAlias = Literal["enforce", "shadow", "off"]
Outcome: TypeAlias = Literal["complete", "held", "cut_off", "failed"]


@dataclass(frozen=True, slots=True)
class Tokens:
    received: int = 0
    """An estimate for the client's messages."""
    sent: int = 0
    """The same estimate for what the model saw. In shadow mode, for what it would have seen."""
    prompt: int | None = None
    """As the upstream reported it."""
    completion: int | None = None
    analyst: int = 0


@dataclass(frozen=True, slots=True)
class TurnRecord:
    """One request. A turn has several if it was repeated, or ran tools."""

    seq: int
    """Of the event that ended it."""
    node: int
    number: int
    at: float
    mode: Mode
    decision: Decision
    outcome: Outcome
    model: str
    counted: tuple[str, ...] = ()
    """What it adds to the statistics: `turn`, `degraded`, `block`, `shadow block` and so on."""
    profile: str | None = None
    degraded: str | None = None
    routed_to: str | None = None
    questions: tuple[str, ...] = ()
    tokens: Tokens = Tokens()
    added_ms: float = 0
    """From the request's arrival to the decision."""
    received: list[Message] = field(default_factory=list)
    prompt: list[Message] | None = None
    """None if the model was not called."""
    shadow_prompt: list[Message] | None = None
    """What enforce mode would have sent instead."""
    shadow_answer: str | None = None
    reply: Message | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """The tools and sampling settings, for asking again."""
    settles: Literal["answered", "waived"] | None = None
    """How it ended the blocks before it."""
    assumptions_withdrawn: int = 0
    """Since the reply before."""


@dataclass(frozen=True, slots=True)
class SessionRow:
    id: str
    created_at: float
    updated_at: float
    title: str
    turns: int
    blocks: int
    restarts: int
    degraded: int

"""What is kept about each request, so that its decision can be explained afterwards."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from givens.core.chat.messages import Message
from givens.core.checks.judge import Result
from givens.core.ledger.events import Decision

Mode: TypeAlias = Literal["enforce", "shadow", "off"]
Outcome: TypeAlias = Literal["complete", "held", "cut_off", "failed"]


@dataclass(frozen=True, slots=True)
class Usage:
    """What some calls to one model took."""

    calls: int = 0
    prompt: int = 0
    cached: int = 0
    """The part of `prompt` that the provider read from its cache."""
    completion: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt + self.completion

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt + other.prompt,
            self.cached + other.cached,
            self.completion + other.completion,
        )


@dataclass(frozen=True, slots=True)
class Breach:
    """A reply used a withdrawn value as current, or went against a confirmed condition."""

    item: str
    quote: str
    """From the reply."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    item: str
    """An item's id, or `policy-N` for the Nth check of the policy."""
    result: Result
    detail: str | None = None
    """If it is unmet, what code measured, or the words of the reply that the analyst found at fault."""
    condition: str | None = None
    """If it is unmet, what was asked."""


@dataclass(frozen=True, slots=True)
class Repair:
    """Both tries at a reply."""

    delivered: bool
    """The client got the second."""
    unmet: tuple[CheckResult, ...]
    """What the first failed."""
    held: tuple[str, ...]
    """The arguments for which its tool calls were held."""
    first: Message
    note: list[Message]
    """What the model was told, after the prompt and its first try."""
    second: Message | None
    """None if the call failed."""
    usage: Usage
    """Of the second."""


@dataclass(frozen=True, slots=True)
class LateReading:
    """What the analyst adds to a request's record, after the response has ended."""

    usage: Usage = Usage()
    model: str | None = None
    breaches: tuple[Breach, ...] | None = None
    """None if the reply was not checked."""
    degraded: str | None = None
    """The cause, if the analyst failed."""
    failure: str | None = None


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
    """Its prompts and completions together."""
    cached: int | None = None
    """The part of `prompt` that the provider read from its cache."""
    analyst_calls: int = 0
    analyst_cached: int = 0
    analyst_completion: int = 0

    @property
    def of_analyst(self) -> Usage:
        prompt = self.analyst - self.analyst_completion
        return Usage(self.analyst_calls, prompt, self.analyst_cached, self.analyst_completion)

    def with_analyst(self, usage: Usage) -> "Tokens":
        return replace(
            self,
            analyst=self.analyst + usage.tokens,
            analyst_calls=self.analyst_calls + usage.calls,
            analyst_cached=self.analyst_cached + usage.cached,
            analyst_completion=self.analyst_completion + usage.completion,
        )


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
    reminder: str | None = None
    """The note that followed the user's words."""
    waited: bool = False
    """It waited for the analyst before it went out."""
    analyst_model: str | None = None
    failure: str | None = None
    """Why the analyst failed, in its provider's words."""
    breaches: tuple[Breach, ...] | None = None
    """How the reply broke the ledger. None until it has been checked."""
    payer: str = ""
    """Whose budget it drew on."""
    checks: tuple[CheckResult, ...] = ()
    """Of the reply that was delivered."""
    repair: Repair | None = None

    @property
    def repaired(self) -> bool:
        return self.repair is not None and self.repair.delivered

    @property
    def unmet(self) -> tuple[CheckResult, ...]:
        return tuple(each for each in self.checks if each.result == "unmet")

    @property
    def unmet_at_first(self) -> tuple[CheckResult, ...]:
        return self.repair.unmet if self.repair else self.unmet

    def counts(self, mark: str) -> bool:
        """In either mode."""
        return mark in self.counted or f"shadow {mark}" in self.counted

    def degrades(self, reading: LateReading) -> bool:
        """Whether `reading` makes one more degraded turn. A repeated request counts for nothing."""
        return bool(reading.degraded and self.counted and not self.degraded)

    def with_reading(self, reading: LateReading) -> "TurnRecord":
        return replace(
            self,
            counted=(*self.counted, "degraded") if self.degrades(reading) else self.counted,
            tokens=self.tokens.with_analyst(reading.usage),
            analyst_model=reading.model or self.analyst_model,
            breaches=self.breaches if reading.breaches is None else reading.breaches,
            degraded=self.degraded or reading.degraded,
            failure=self.failure or reading.failure,
        )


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
    reminders: int
    ref: str

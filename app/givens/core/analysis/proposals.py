"""What an analyst may propose. Nothing here is trusted: `apply_turn` and `apply_reply` check every part of it."""

from dataclasses import dataclass
from typing import Literal

from givens.core.checks.check import Check
from givens.core.ledger.events import Intent
from givens.core.ledger.items import SegmentKind, Shape


@dataclass(frozen=True, slots=True)
class Label:
    segment: str
    kind: SegmentKind


@dataclass(frozen=True, slots=True)
class Correction:
    segment: str
    item: str
    old: str | None
    """The item's words that no longer hold. None for all of them."""
    new: str | None = None
    """The segment's words that take their place."""


@dataclass(frozen=True, slots=True)
class Answer:
    """To a question, or assent to an offer or an assumption."""

    segment: str
    item: str
    value: str = ""
    """In plain form, for a prerequisite that has a type or allowed values."""
    quote: str = ""
    """The segment's words that give the value."""


@dataclass(frozen=True, slots=True)
class Link:
    segment: str
    target: str


@dataclass(frozen=True, slots=True)
class Pick:
    """A fragment that takes its meaning from words in a reply, as "the second one" does."""

    segment: str
    reply: str
    quote: str = ""


@dataclass(frozen=True, slots=True)
class Missing:
    question: str
    item: str | None = None
    """The open question that this one asks again."""


@dataclass(frozen=True, slots=True)
class Rule:
    segment: str
    check: Check


@dataclass(frozen=True, slots=True)
class Proposal:
    labels: tuple[Label, ...] = ()
    goal: str = "same"
    """`same`, `new`, `next` for another piece to be treated like the last, or the id of a goal to return to."""
    wants: Intent = "answer"
    corrections: tuple[Correction, ...] = ()
    answers: tuple[Answer, ...] = ()
    picks: tuple[Pick, ...] = ()
    reinstates: tuple[Link, ...] = ()
    repeats: tuple[Link, ...] = ()
    refers_to: tuple[str, ...] = ()
    """Replies, material and goals."""
    alone: bool | None = None
    """Whether someone who saw only the user's words could give the reply that is wanted now. None if unsure."""
    bare_corrections: tuple[str, ...] = ()
    """The segments that say nothing but what has changed."""
    missing: tuple[Missing, ...] = ()
    """All that is still missing: an open found question that is left out counts as settled."""
    language: str | None = None
    shape: Shape | None = None
    off_topic: tuple[str, ...] = ()
    """Declared prerequisites that are for another kind of request."""
    rules: tuple[Rule, ...] = ()
    binds: tuple[str, ...] = ()
    """The earlier items whose checks the reply to this turn has to meet."""
    reply: "ReplyProposal | None" = None
    """Where the turn was read together with its reply."""


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["assumption", "offer", "question"]
    quote: str
    text: str = ""
    """For an assumption, a restatement that can stand alone."""


@dataclass(frozen=True, slots=True)
class Break:
    item: str
    quote: str
    """The reply's words that go against the item, or that use it though it is withdrawn."""


@dataclass(frozen=True, slots=True)
class Result:
    quote: str
    depends_on: tuple[str, ...]
    """Items, earlier results, or `#N` for the Nth result or `aN` for the Nth finding of this proposal."""
    replaces: str | None = None


@dataclass(frozen=True, slots=True)
class ReplyProposal:
    kind: Literal["attempt", "talk", "report"] = "attempt"
    findings: tuple[Finding, ...] = ()
    results: tuple[Result, ...] = ()
    breaks: tuple[Break, ...] = ()
    unmet: tuple[str, ...] = ()
    whole: bool = False
    """All of the reply was read against the ledger, so that one with no breaks is clean."""
    knows_reports: bool = False
    """The analyst can tell a report from an answer. If not, every reply that follows tool calls is kept as a report."""

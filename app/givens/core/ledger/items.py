"""What a ledger holds: items, goals and the model's work. `lifecycle.py` says how an item changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from math import isfinite
from typing import Any, Literal, TypeAlias, get_args

from givens.core.chat.messages import Part
from givens.core.checks.check import Check

Status: TypeAlias = Literal["confirmed", "unconfirmed", "assumption", "withdrawn"]
Role: TypeAlias = Literal["user", "assistant", "analyst", "proxy", "profile", "rest"]
SegmentKind: TypeAlias = Literal["goal", "condition", "standing", "material", "revision", "undecided", "remark"]
Kind: TypeAlias = SegmentKind | Literal["unsorted", "assent", "question", "offer", "assumption"]
ValueType: TypeAlias = Literal["text", "integer", "number", "boolean", "date"]
Shape: TypeAlias = Literal["problem", "draft", "dialogue"]
"""What kind of work a goal is, from the one that allows Givens the most to the one that allows it least."""
SHAPES: tuple[Shape, ...] = get_args(Shape)
WorkKind: TypeAlias = Literal["attempt", "talk", "report", "result"]

MAX_QUOTE_LENGTH = 600
"""Of what the analyst copies out of a reply."""
GAP = "[…]"
"""Stands where words were withdrawn and nothing took their place."""
ANSWER_MARK = " → "
"""Stands between a question and its answer."""

Value: TypeAlias = bool | int | float | str
"""Of a field. A date is its ISO form."""

_PARSERS: dict[ValueType, Callable[[str], Value]] = {
    "text": str,
    "integer": int,
    "number": float,
    "boolean": lambda text: {"true": True, "false": False}[text.casefold()],
    "date": lambda text: date.fromisoformat(text).isoformat(),
}


@dataclass(frozen=True, slots=True)
class Source:
    turn: int
    role: Role
    quote: str


@dataclass(frozen=True, slots=True)
class Requirement:
    """What is asked of the answer to a declared prerequisite. With a name, it is a field."""

    name: str
    description: str = ""
    type: ValueType = "text"
    values: tuple[str, ...] = ()
    topic: str = ""
    """The kind of request that it is for. Empty for all."""
    min: int | float | str | None = None
    max: int | float | str | None = None
    optional: bool = False

    def parse(self, text: str) -> Value | None:
        """None unless `text` is of the type, and one of the values if any are listed."""
        text = text.strip()
        if self.values:
            text = next((allowed for allowed in self.values if allowed.casefold() == text.casefold()), "")
        try:
            value = _PARSERS[self.type](text)
        except (ValueError, KeyError):
            return None
        return value if text and (not isinstance(value, float) or isfinite(value)) else None

    def misfit(self, text: str) -> Literal["type", "values", "min", "max"] | None:
        """What `text` fails as an answer, if anything."""
        value: Any = self.parse(text)
        if value is None:
            return "values" if self.values else "type"
        if self.min is not None and value < self.min:
            return "min"
        return "max" if self.max is not None and value > self.max else None


@dataclass(frozen=True, slots=True)
class Filled:
    value: Value
    words: str = ""
    """The user's own for it, if they are known."""


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    status: Status
    kind: Kind
    text: str
    source: Source
    goal: str | None
    """None for what spans all goals."""
    seq: int
    """When it came to hold."""
    place: int
    """Its order in the brief. What is left of a corrected sentence keeps the sentence's place."""
    lead: str | None = None
    """The whitespace that joins it to the item in the place before, if they are of one message."""
    about: str | None = None
    """The question or offer that gives a fragment its meaning."""
    fenced: bool = False
    part: Part | None = None
    blocking: bool = False
    requirement: Requirement | None = None
    met_by: str | None = None
    """The item that answers this question, or takes up this offer or assumption."""
    answer: Filled | None = None
    """Of a field that is met."""
    unfit: str | None = None
    """The last answer to this question, if it did not fit."""
    depends_on: tuple[str, ...] = ()
    """The work that made an assumption, that a statement repeats, or that a choice picks from."""
    outdated: bool = False
    """It only repeats a result that has gone stale."""
    family: tuple[str, ...] = ()
    """The sentences that it descends from or corrects. A value that two relatives share is withdrawn from both."""
    inserted: str | None = None
    """The words that this correction put into an earlier sentence."""
    only_corrects: bool = False
    """By the analyst's reading, it says nothing but what has changed."""
    replaced_by: str | None = None
    removed: str | None = None
    """Of a withdrawn item, the words that no longer hold, when the rest lives on in `replaced_by`."""
    cause: str | None = None
    lapsed: bool = False
    """A question or an offer of the assistant's that the conversation has left behind."""
    checks: tuple[Check, ...] = ()
    """They follow from its words, and go when those change."""

    @property
    def live(self) -> bool:
        return self.status != "withdrawn" and self.met_by is None and not self.lapsed

    def precedes(self, segment: "Item") -> bool:
        """Whether the user knew of it when they wrote `segment`. A reply may have been read only after that."""
        if self.source.role == "assistant":
            return self.source.turn < segment.source.turn
        return self.place < segment.place

    @property
    def is_stated(self) -> bool:
        by_hand = self.source.role == "rest" and self.status == "confirmed"
        return by_hand or (self.source.role == "user" and self.status in ("confirmed", "unconfirmed"))

    @property
    def is_remainder(self) -> bool:
        """What is left of a corrected sentence. It has the sentence's place, but was never said in these words."""
        return self.id != item_id(self.place)

    @property
    def declared(self) -> bool:
        return self.source.role in ("profile", "rest")

    @property
    def is_prerequisite(self) -> bool:
        return self.blocking and self.status == "unconfirmed" and self.met_by is None

    @property
    def statement(self) -> str:
        return f"{self.about}{ANSWER_MARK}{self.text}" if self.about else self.text


@dataclass(frozen=True, slots=True)
class Goal:
    id: str
    after: str | None = None
    """The goal that was current before it."""
    series: str | None = None
    """Where one passage follows another, the goal that said what to do with them."""
    attempted: bool = False
    shape: Shape | None = None
    """As it was found. None until the goal's opening has been read."""
    fixed_shape: Shape | None = None
    """As a person set it. It beats the profile's, which beats the one that was found."""
    yielded: bool = False
    """The gate gave way once, and does not ask about this goal again."""


@dataclass(frozen=True, slots=True)
class Work:
    """A reply of the model's, or an intermediate result quoted from one."""

    id: str
    kind: WorkKind
    text: str
    goal: str
    turn: int
    node: int
    as_of: int
    """The ledger's version when the model was called."""
    depends_on: tuple[str, ...] | None = None
    """Items and other work. None stands for all of its goal's, as of then."""
    stale: bool = False
    read: bool = False
    pointed_at: bool = False
    """Something that the user said cannot be understood without it."""
    void: bool = False
    """It rests on an assumption that fell, and the user wants something else, not a change to it."""

    def has_quote(self, quote: str) -> bool:
        return bool(quote.strip()) and len(quote) <= MAX_QUOTE_LENGTH and quote in self.text


def by_message(items: Iterable[Item]) -> list[list[Item]]:
    """Runs of items that stood side by side in one of the user's messages."""
    runs: list[list[Item]] = []
    for item in items:
        if runs and item.lead is not None and _follows(item, runs[-1][-1]):
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def _follows(item: Item, before: Item) -> bool:
    # A sentence that was reworded over REST may have lost its full stop.
    runs_on = before.declared and before.text[-1:].isalnum() and item.lead == " "
    return before.source.turn == item.source.turn and not runs_on


# Ids are stored and shown over REST, so their form never changes.
def item_id(seq: int) -> str:
    """From the number of the event that made the item."""
    return f"i{seq}"


def reply_id(node: int) -> str:
    return f"r{node}"


def result_id(reply: str, number: int) -> str:
    return f"{reply}.{number}"


def goal_id(number: int) -> str:
    return f"g{number}"

"""A session's log. These classes are the storage format: give a new field a default, and rename nothing.

A node of the conversation's tree is known by the `seq` of the event that made it. Every other event belongs to a node,
and counts on the branches through it, or has none and counts on all of them.
"""

from dataclasses import dataclass
from datetime import date
from typing import Literal, TypeAlias

from givens.core.chat.messages import Message, Part
from givens.core.ledger.items import Item, Shape, Status, Work, WorkKind
from givens.core.text.segments import Command

Action: TypeAlias = Literal["pass", "block", "restart", "recap"]
Reason: TypeAlias = Literal[
    "bypass",
    "tool_loop",
    "requested",
    "prerequisites",
    "edit",
    "conflict",
    "gate_opened",
    "new_condition",
    "turns",
    "tokens",
    "conflicts",
    "revisions",
    "reminder",
    "none",
]
Pending: TypeAlias = Reason | Literal["breach", "assumption"]
"""What can build up until Givens steps in."""
Intent: TypeAlias = Literal["answer", "talk", "recap", "recall", "proceed"]


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    reason: Reason
    items: tuple[str, ...] = ()
    """The items behind it."""
    released: tuple[str, ...] = ()
    """Found prerequisites on which the gate gave way."""
    assume: bool = False
    """The user asked for an answer in spite of open questions."""
    waived: bool = False
    """The gate is off for the rest of this turn."""
    shape: Shape | None = None
    """Of the goal that it was about."""
    settled: tuple[Pending, ...] = ()
    """The causes and counts that a pass has dealt with, by a reminder or because there was nothing to say."""


@dataclass(frozen=True, slots=True)
class View:
    """What a restart made of the history up to and including `node`.

    A node that is neither kept nor gone is replaced by its `messages`. If it has none, its words are in a later one.
    """

    node: int
    messages: tuple[Message, ...]
    shows: tuple[str, ...]
    """The goals, items and replies that are in it whole."""
    nodes: tuple[int, ...] = ()
    """The node that each of `messages` stands for. Empty if they all stand for `node`."""
    kept: tuple[int, ...] = ()
    """The nodes that go out as the client sends them."""
    gone: tuple[int, ...] = ()
    """The nodes that did not fit the window."""


@dataclass(frozen=True, slots=True)
class Addition:
    """Text put around one user message in the view. It stays there, so that the view only grows at its end."""

    before: str = ""
    after: str = ""
    shows: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    recalled: tuple[Message, ...] = ()
    """Replies that a brief dropped, each after a line that names it. They go in front of the message."""


@dataclass(frozen=True, slots=True)
class Heard:
    """A user's turn, or tool results within one."""

    parent: int | None
    digest: str
    messages: tuple[Message, ...]
    tool_loop: bool = False
    command: Command | None = None
    type: Literal["heard"] = "heard"


@dataclass(frozen=True, slots=True)
class Replied:
    parent: int | None
    digests: tuple[str, ...]
    messages: tuple[Message, ...]
    as_of: int
    decision: Decision | None = None
    """None for a reply that the proxy never saw being made."""
    complete: bool = True
    view: View | None = None
    addition: Addition | None = None
    held: bool = False
    """The model's tool call was replaced by a question."""
    shadow: bool = False
    """The decision was not carried out."""
    aside: bool = False
    """One of several choices, and not the first: the session's head stays where it is."""
    degraded: bool = False
    token_scale: float | None = None
    """The provider's count of the prompt's tokens, over the estimate."""
    type: Literal["replied"] = "replied"


@dataclass(frozen=True, slots=True)
class Failed:
    """The request at `parent` got no reply."""

    parent: int
    degraded: bool = False
    type: Literal["failed"] = "failed"


@dataclass(frozen=True, slots=True)
class Returned:
    """The client went back to an earlier node, or over to another branch."""

    to: int | None
    type: Literal["returned"] = "returned"


@dataclass(frozen=True, slots=True)
class Added:
    item: Item
    type: Literal["added"] = "added"


@dataclass(frozen=True, slots=True)
class Changed:
    item: Item
    type: Literal["changed"] = "changed"


@dataclass(frozen=True, slots=True)
class Withdrawn:
    item: str
    cause: str
    replaced_by: str | None = None
    removed: str | None = None
    at: int | None = None
    """When the user said so, if the analyst read it later. A reply from after that has seen the correction."""
    type: Literal["withdrawn"] = "withdrawn"


@dataclass(frozen=True, slots=True)
class GoalSet:
    goal: str
    series: str | None = None
    since: int | None = None
    """The turn that it began with. None for the latest."""
    type: Literal["goal_set"] = "goal_set"


@dataclass(frozen=True, slots=True)
class Shaped:
    goal: str
    shape: Shape
    type: Literal["shaped"] = "shaped"


@dataclass(frozen=True, slots=True)
class Caused:
    reason: Literal["conflict", "new_condition", "assumption"]
    items: tuple[str, ...]
    type: Literal["caused"] = "caused"


@dataclass(frozen=True, slots=True)
class TurnRead:
    wants: Intent = "answer"
    refers_to: tuple[str, ...] = ()
    unclear: bool = False
    """Nobody has found that the turn can do without the replies."""
    contributed: bool = False
    """The turn added a condition, an answer or material."""
    revision: bool = False
    language: str | None = None
    through: int | None = None
    """The turn that was read. None for the latest."""
    exempt: tuple[str, ...] = ()
    """Declared prerequisites that are for another kind of request."""
    binds: tuple[str, ...] = ()
    """The items whose checks bind this turn's reply."""
    in_passing: bool = False
    """Only this turn needs what it refers to."""
    type: Literal["turn_read"] = "turn_read"


@dataclass(frozen=True, slots=True)
class ReplyRead:
    draft: str
    kind: WorkKind
    depends_on: tuple[str, ...] | None = None
    results: tuple[Work, ...] = ()
    replaced: tuple[str, ...] = ()
    """Earlier results that these take the place of."""
    type: Literal["reply_read"] = "reply_read"


@dataclass(frozen=True, slots=True)
class Broke:
    """A reply used a withdrawn value as current, went against a confirmed item, or left one unmet."""

    draft: str
    item: str
    quote: str | None
    """None if it left the item unmet."""
    type: Literal["broke"] = "broke"


@dataclass(frozen=True, slots=True)
class Inserted:
    """A person added an item over REST."""

    item: Item
    type: Literal["inserted"] = "inserted"


@dataclass(frozen=True, slots=True)
class Edited:
    """A person changed an item over REST."""

    item: str
    status: Status | None = None
    text: str | None = None
    blocking: bool | None = None
    type: Literal["edited"] = "edited"


@dataclass(frozen=True, slots=True)
class RestartAsked:
    type: Literal["restart_asked"] = "restart_asked"


@dataclass(frozen=True, slots=True)
class ShapeFixed:
    """A person set a goal's shape over REST. None leaves it to Givens again."""

    goal: str
    shape: Shape | None
    type: Literal["shape_fixed"] = "shape_fixed"


@dataclass(frozen=True, slots=True)
class ClockSet:
    """What "tomorrow" is counted from. Unset, the zone is the policy's, and the date is that of the reading."""

    timezone: str | None = None
    today: date | None = None
    type: Literal["clock_set"] = "clock_set"


Edit: TypeAlias = Inserted | Edited | RestartAsked | ShapeFixed | ClockSet
Reading: TypeAlias = Added | Changed | Withdrawn | GoalSet | Shaped | Caused | TurnRead | ReplyRead | Broke
Event: TypeAlias = Heard | Replied | Failed | Returned | Reading | Edit


@dataclass(frozen=True, slots=True)
class Entry:
    seq: int
    node: int | None
    event: Event

"""The state of one branch of a session. Only `fold.py` and the modules that it calls change it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import attrgetter

from givens.core.chat.messages import Message
from givens.core.ledger.events import Addition, Decision, Pending, Reason, TurnRead, View
from givens.core.ledger.ids import goal_id
from givens.core.ledger.items import Draft, Goal, Item, Shape
from givens.core.text.segments import Command

FIRST_GOAL = goal_id(1)


@dataclass(frozen=True, slots=True)
class Cause:
    seq: int
    items: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Progress:
    """What has built up since the last restart."""

    pending: dict[Pending, Cause] = field(default_factory=dict)
    counts: dict[Reason, int] = field(default_factory=dict)
    """By the trigger that watches each."""
    blocks: int = 0
    """In a row, on the current goal."""
    asked: tuple[str, ...] = ()
    """The wording of the questions in those blocks."""
    reminded: tuple[str, ...] = ()
    """The items that a reply broke, and that the model has been reminded of."""

    def count(self, trigger: Reason) -> int:
        return self.counts.get(trigger, 0)

    def with_cause(self, reason: Pending, seq: int, items: tuple[str, ...]) -> "Progress":
        earlier = self.pending.get(reason, Cause(seq))
        behind = _latest(*earlier.items, *items)
        return replace(self, pending={**self.pending, reason: Cause(seq, behind)})

    def after(self, decision: Decision, as_of: int, questions: tuple[str, ...]) -> "Progress":
        """Once `decision` has been carried out to the end."""
        match decision.action:
            case "block":
                blocked = replace(self, blocks=self.blocks + 1, asked=(*self.asked, *questions))
                return blocked.with_cause("gate_opened", as_of, decision.items)
            case "restart":
                # An edit made while the model was answering is not in this brief.
                return Progress({reason: cause for reason, cause in self.pending.items() if cause.seq > as_of})
            case "pass":
                return self._after_pass(decision.settled, as_of)
            case "recap":
                return self

    def _after_pass(self, settled: tuple[Pending, ...], as_of: int) -> "Progress":
        done = {reason: cause for reason, cause in self.pending.items() if reason in settled and cause.seq <= as_of}
        return Progress(
            {reason: cause for reason, cause in self.pending.items() if reason not in done},
            {trigger: count for trigger, count in self.counts.items() if trigger not in settled},
            reminded=_latest(*self.reminded, *done["breach"].items) if "breach" in done else self.reminded,
        )


def _latest(*items: str) -> tuple[str, ...]:
    """Where Givens may not step in, a cause is never cleared, and must not grow for ever."""
    return tuple(dict.fromkeys(items))[-20:]


@dataclass(frozen=True, slots=True)
class Turn:
    """The latest of the user's turns."""

    number: int = 0
    node: int = 0
    command: Command | None = None
    reading: TurnRead = field(default_factory=TurnRead)
    used_tools: bool = False
    waived: bool = False


@dataclass(frozen=True, slots=True)
class Said:
    """One node of the branch."""

    turn: int
    is_reply: bool
    messages: tuple[Message, ...]
    addition: Addition | None = None
    goal: str = FIRST_GOAL
    tool_loop: bool = False
    by_proxy: bool = False
    """A reply that Givens gave in the model's place."""


@dataclass(slots=True)
class Ledger:
    items: dict[str, Item] = field(default_factory=dict)
    goals: dict[str, Goal] = field(default_factory=lambda: {FIRST_GOAL: Goal(FIRST_GOAL)})
    goal: str = FIRST_GOAL
    drafts: dict[str, Draft] = field(default_factory=dict)
    path: dict[int, Said] = field(default_factory=dict)
    turn: Turn = field(default_factory=Turn)
    unread: tuple[str, ...] = ()
    """Items that the analyst has yet to sort."""
    view: View | None = None
    progress: Progress = field(default_factory=Progress)
    shadow_progress: Progress = field(default_factory=Progress)
    """As it would stand had the decisions of shadow mode been carried out."""
    revisions_in_a_row: int = 0
    language: str | None = None
    assumptions_withdrawn: int = 0
    """Since the last reply."""
    amended: bool = False
    """Some message has an addition, so the client's history is not the view."""
    tokens: int = 0
    """An estimate for the whole branch."""
    token_scale: float = 1
    """By how much the estimate was too low, when the provider last gave its count."""

    def copy(self) -> "Ledger":
        """Cheap, since everything inside the four tables is immutable."""
        return replace(
            self, items=dict(self.items), goals=dict(self.goals), drafts=dict(self.drafts), path=dict(self.path)
        )

    def advance(self, change: Callable[[Progress], Progress], *, shadow_only: bool = False) -> None:
        self.shadow_progress = change(self.shadow_progress)
        if not shadow_only:
            self.progress = change(self.progress)

    def add_cause(self, reason: Pending, seq: int, items: tuple[str, ...] = ()) -> None:
        """A cause to step in, which stays pending until a restart or a reminder has dealt with it."""
        self.advance(lambda so_far: so_far.with_cause(reason, seq, items))

    def count(self, trigger: Reason, more: int = 1) -> None:
        self.advance(lambda so_far: replace(so_far, counts={**so_far.counts, trigger: so_far.count(trigger) + more}))

    def shape(self, by_profile: Shape | None = None, goal: str | None = None) -> Shape:
        """Of the current goal, unless another is named."""
        known = self.goals[goal or self.goal]
        return known.fixed_shape or by_profile or known.shape or "dialogue"

    def current(self) -> list[Item]:
        """The live items of the current goal, and those that span all goals."""
        return self._current(self.items.values())

    def _current(self, items: Iterable[Item]) -> list[Item]:
        scope = (self.goal, None)
        return in_order([item for item in items if item.goal in scope and item.live])

    def of_goal(self, goal: str) -> list[Item]:
        return in_order([item for item in self.items.values() if item.goal == goal and item.live])

    def stated(self, goal: str | None) -> list[Item]:
        """What a person said under `goal` and has not taken back, even if a later answer has settled it."""
        return in_order([item for item in self.items.values() if item.goal == goal and item.is_stated])

    def standing(self) -> list[Item]:
        return self._current([i for i in self.items.values() if i.kind == "standing" and i.status == "confirmed"])

    def prerequisites(self) -> list[Item]:
        """The declared ones come first."""
        blocking = self._current([item for item in self.items.values() if item.blocking and item.is_prerequisite])
        return sorted(blocking, key=lambda item: not item.declared)

    def withdrawn(self) -> list[Item]:
        return in_order([item for item in self.items.values() if item.status == "withdrawn"])

    def goal_text(self, goal: str | None = None) -> str | None:
        said = [item for item in self.of_goal(goal or self.goal) if item.status == "confirmed"]
        stated = [item for item in said if item.kind == "goal"] or [item for item in said if item.source.role == "user"]
        return stated[0].text if stated else None

    def replies(self) -> list[Draft]:
        return [draft for draft in self.drafts.values() if draft.kind != "result"]

    def last_reply(self, before: int | None = None) -> Draft | None:
        """Of all, or of those before the turn with that number."""
        replies = (draft for draft in reversed(self.drafts.values()) if draft.kind != "result")
        return next((reply for reply in replies if before is None or reply.turn < before), None)

    def nodes_since(self, turn: int) -> list[int]:
        """From the start of that turn to the head."""
        return [*takewhile(lambda node: self.path[node].turn >= turn, reversed(self.path))][::-1]


def in_order(items: list[Item]) -> list[Item]:
    return sorted(items, key=attrgetter("place", "seq"))

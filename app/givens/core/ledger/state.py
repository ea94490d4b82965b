"""The state of one branch of a session. Only `fold.py` and the modules that it calls change it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from operator import attrgetter
from typing import cast

from givens.core.chat.messages import Message
from givens.core.ledger.events import Addition, ClockSet, Decision, Pending, Reason, TurnRead, View
from givens.core.ledger.items import Goal, Item, Shape, Work, goal_id
from givens.core.ledger.table import Table
from givens.core.text.segments import Command

FIRST_GOAL = goal_id(1)
_ORDER = attrgetter("place", "seq")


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

    def with_more(self, trigger: Reason, more: int) -> "Progress":
        counts = {**self.counts, trigger: self.count(trigger) + more}
        # Every message comes through here, and `replace` takes four times as long.
        return Progress(self.pending, counts, self.blocks, self.asked, self.reminded)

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
    acted: bool = False
    """It holds a tool's result, or the provider ran a tool during it."""
    beyond_text: bool = False
    """A reply with a part that nobody has read, such as audio, a picture or a refusal."""


@dataclass(slots=True)
class Ledger:
    items: dict[str, Item] = field(default_factory=dict)
    goals: dict[str, Goal] = field(default_factory=lambda: {FIRST_GOAL: Goal(FIRST_GOAL)})
    goal: str = FIRST_GOAL
    works: dict[str, Work] = field(default_factory=dict)
    path: dict[int, Said] = field(default_factory=dict)
    turn: Turn = field(default_factory=Turn)
    unread: list[str] = field(default_factory=list)
    """Items that the analyst has yet to sort."""
    view: View | None = None
    progress: Progress = field(default_factory=Progress)
    shadow_progress: Progress = field(default_factory=Progress)
    """As it would stand had the decisions of shadow mode been carried out."""
    revisions_in_a_row: int = 0
    language: str | None = None
    clock: ClockSet = field(default_factory=ClockSet)
    assumptions_withdrawn: int = 0
    """Since the last reply."""
    amended: bool = False
    """Some message has an addition, so the client's history is not the view."""
    tokens: int = 0
    """An estimate for the whole branch."""
    token_scale: float = 1
    """By how much the estimate was too low, when the provider last gave its count."""

    def __post_init__(self) -> None:
        if not isinstance(self.items, Table):
            self.items, self.works = Table(_groups_of_item, self.items), Table(_groups_of_work, self.works)

    def copy(self) -> "Ledger":
        """Cheap, since everything inside the tables is immutable."""
        items, works, goals, path = self.items.copy(), self.works.copy(), self.goals.copy(), self.path.copy()
        return replace(self, items=items, works=works, goals=goals, path=path, unread=self.unread.copy())

    def advance(self, change: Callable[[Progress], Progress], *, shadow_only: bool = False) -> None:
        self.shadow_progress = change(self.shadow_progress)
        if not shadow_only:
            self.progress = change(self.progress)

    def add_cause(self, reason: Pending, seq: int, items: tuple[str, ...] = ()) -> None:
        """A cause to step in, which stays pending until a restart or a reminder has dealt with it."""
        self.advance(lambda so_far: so_far.with_cause(reason, seq, items))

    def count(self, trigger: Reason, more: int = 1) -> None:
        self.advance(lambda so_far: so_far.with_more(trigger, more))

    def shape(self, by_profile: Shape | None = None, goal: str | None = None) -> Shape:
        """Of the current goal, unless another is named."""
        known = self.goals[goal or self.goal]
        return known.fixed_shape or by_profile or known.shape or "dialogue"

    def current(self) -> list[Item]:
        """The live items of the current goal, and those that span all goals."""
        return self._current("live")

    def framing(self) -> list[Item]:
        """Of the current items, those that set the task: goals, standing instructions and whatever blocks."""
        return self._current("framing")

    def raised(self, goal: str | None = None) -> list[Item]:
        """Of the live items of `goal`, or else of the current ones, those that are not the user's own words."""
        return self._items(("raised", goal)) if goal else self._current("raised")

    def _current(self, group: str) -> list[Item]:
        return self._items((group, self.goal), (group, None))

    def _items(self, *groups: Hashable) -> list[Item]:
        table = cast("Table[Item]", self.items)
        return sorted(chain.from_iterable(map(table.group, groups)), key=_ORDER)

    def of_goal(self, goal: str) -> list[Item]:
        return self._items(("live", goal))

    def stated(self, goal: str | None) -> list[Item]:
        """What a person said under `goal` and has not taken back, even if a later answer has settled it."""
        return self._items(("stated", goal))

    def standing(self) -> list[Item]:
        return [item for item in self.framing() if item.kind == "standing" and item.status == "confirmed"]

    def blocking(self) -> list[Item]:
        """Of all goals, whether open, met or withdrawn."""
        return self._items("blocking")

    def checked(self) -> list[Item]:
        """Of the current items, those that have checks."""
        return self._current("checked")

    def fields(self) -> list[Item]:
        """The declared prerequisites that have a name, whether open, met or waived."""
        return self._items("fields")

    def prerequisites(self) -> list[Item]:
        """The declared ones come first."""
        return sorted((item for item in self.framing() if item.is_prerequisite), key=lambda item: not item.declared)

    def held(self) -> list[Item]:
        """The arguments of tool calls that the user has been asked about, whatever came of it."""
        return self._items("held")

    def withdrawn(self) -> list[Item]:
        return self._items("withdrawn")

    def goal_text(self, goal: str | None = None) -> str | None:
        goal = goal or self.goal
        named = (item for item in self._items(("framing", goal)) if item.kind == "goal" and item.status == "confirmed")
        first = next(named, None) or next(
            (item for item in self.of_goal(goal) if item.status == "confirmed" and item.source.role == "user"), None
        )
        return first.text if first else None

    def results(self, goal: str) -> list[Work]:
        return self._works(("results", goal))

    def attempts(self, goal: str) -> list[Work]:
        """The goal's replies that are more than talk."""
        return self._works(("attempts", goal))

    def holding(self, goal: str) -> list[Work]:
        """The goal's attempts that have not gone stale."""
        return self._works(("holding", goal))

    def _works(self, group: Hashable) -> list[Work]:
        return sorted(cast("Table[Work]", self.works).group(group), key=attrgetter("node"))

    def replies(self) -> list[Work]:
        return [work for work in self.works.values() if work.kind != "result"]

    def last_reply(self, before: int | None = None) -> Work | None:
        """Of all, or of those before the turn with that number."""
        replies = (work for work in reversed(self.works.values()) if work.kind != "result")
        return next((reply for reply in replies if before is None or reply.turn < before), None)

    def nodes_since(self, turn: int) -> list[int]:
        """From the start of that turn to the head."""
        return [*takewhile(lambda node: self.path[node].turn >= turn, reversed(self.path))][::-1]


def in_order(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=_ORDER)


def _groups_of_item(item: Item) -> list[Hashable]:
    live, goal = item.live, item.goal
    belongs: dict[Hashable, bool] = {
        ("live", goal): live,
        ("framing", goal): live and (item.blocking or item.kind in ("goal", "standing")),
        ("raised", goal): live and item.source.role != "user",
        ("stated", goal): item.is_stated,
        ("checked", goal): live and bool(item.checks),
        "fields": bool(item.requirement and item.requirement.name),
        "held": item.source.role == "proxy",
        "blocking": item.blocking,
        "withdrawn": item.status == "withdrawn",
    }
    return [group for group, holds in belongs.items() if holds]


def _groups_of_work(work: Work) -> list[Hashable]:
    belongs: dict[Hashable, bool] = {
        ("results", work.goal): work.kind == "result",
        ("attempts", work.goal): work.kind in ("attempt", "report"),
        ("holding", work.goal): work.kind == "attempt" and not work.stale,
    }
    return [group for group, holds in belongs.items() if holds]

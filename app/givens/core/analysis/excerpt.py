"""What the analyst is shown. Each part has a budget, so turn 200 costs what turn 5 does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from givens.core.gate.tool_calls import UnsourcedArgument
from givens.core.ledger.items import Draft, Item
from givens.core.ledger.state import Ledger
from givens.core.text.matching import clip

T = TypeVar("T")

MAX_SEGMENTS = 48
"""Of a longer backlog, the oldest segments stay unsorted."""

# In characters. Together they come to about 6,000 tokens of English.
_SEGMENTS, _ITEMS, _WITHDRAWN, _GOALS, _INDEX, _RESULTS, _REPLY, _SYSTEM, _TOOLS = (
    4800, 5000, 800, 1200, 1600, 800, 3000, 1600, 1200,
)  # fmt: skip
_LINE = 300
_TITLE = 100


@dataclass(frozen=True, slots=True)
class Line:
    id: str
    text: str
    """Shortened to fit."""
    kind: str = ""
    turn: int = 0
    stale: bool = False


@dataclass(frozen=True, slots=True)
class LedgerExcerpt:
    """The ledger as both passes see it."""

    goal: str
    attempted: bool
    in_series: bool
    items: tuple[Item, ...]
    results: tuple[Line, ...]

    def line(self, item: Item) -> str:
        return clip(item.statement, _TITLE if item.kind == "material" else _LINE)


@dataclass(frozen=True, slots=True)
class TurnExcerpt:
    ledger: LedgerExcerpt
    segments: tuple[Line, ...]
    """Their kind is `material` if they are fenced or attached."""
    withdrawn: tuple[Line, ...]
    other_goals: tuple[Line, ...]
    other_material: tuple[Line, ...]
    replies: tuple[Line, ...]
    last_reply: Line | None
    system: str
    tools: str


@dataclass(frozen=True, slots=True)
class ReplyExcerpt:
    ledger: LedgerExcerpt
    reply: str


@dataclass(frozen=True, slots=True)
class CallExcerpt:
    known: str
    """All that a value could have come from."""
    doubts: tuple[UnsourcedArgument, ...]


def call_excerpt(known: Sequence[str], doubts: Sequence[UnsourcedArgument]) -> CallExcerpt:
    recent = [*known[:1], *known[1:][-MAX_SEGMENTS:]]
    share = _share([len(text) for text in recent], _ITEMS + _SEGMENTS)
    return CallExcerpt("\n".join(clip(text, share) for text in recent), tuple(doubts))


def turn_excerpt(ledger: Ledger, system: str, tools: str) -> TurnExcerpt:
    unread = [ledger.items[item] for item in ledger.unread[-MAX_SEGMENTS:]]
    share = _share([len(item.text) for item in unread], _SEGMENTS)
    last = ledger.last_reply()
    goals = (goal for goal in reversed(ledger.goals.values()) if goal.id != ledger.goal and not goal.series)
    material = (item for item in reversed(ledger.items.values()) if item.kind == "material" and item.live)
    scope = (ledger.goal, None)
    return TurnExcerpt(
        ledger=_excerpt(ledger),
        segments=tuple(Line(item.id, clip(item.text, share), item.kind, item.source.turn) for item in unread),
        withdrawn=_lines(
            (_line(item, _TITLE) for item in reversed(ledger.withdrawn()) if item.goal in scope), _WITHDRAWN
        ),
        other_goals=_lines((Line(goal.id, clip(ledger.goal_text(goal.id) or "", _TITLE)) for goal in goals), _GOALS),
        other_material=_lines((_line(item, _TITLE) for item in material if item.goal not in scope), _GOALS // 2),
        replies=_index(ledger, last),
        last_reply=Line(last.id, clip(last.text, _REPLY), last.kind, last.turn) if last else None,
        system=clip(system, _SYSTEM),
        tools=clip(tools, _TOOLS),
    )


def reply_excerpt(ledger: Ledger, reply: Draft) -> ReplyExcerpt:
    return ReplyExcerpt(_excerpt(ledger), clip(reply.text, 2 * _REPLY))


def _excerpt(ledger: Ledger) -> LedgerExcerpt:
    unread = set(ledger.unread)
    live = [item for item in ledger.current() if item.id not in unread and item.kind != "remark"]
    # What frames the task is kept first, and then the newest.
    ranked = sorted(
        live, key=lambda item: (item.blocking or item.kind in ("goal", "standing"), item.place), reverse=True
    )
    kept = {item.id for item in _within(ranked, _ITEMS, lambda item: min(len(item.statement), _LINE))}
    results = (
        draft for draft in reversed(ledger.drafts.values()) if draft.kind == "result" and draft.goal == ledger.goal
    )
    goal = ledger.goals[ledger.goal]
    return LedgerExcerpt(
        goal=ledger.goal,
        attempted=goal.attempted,
        in_series=goal.series is not None,
        items=tuple(item for item in live if item.id in kept),
        results=_lines((Line(d.id, clip(d.text, _LINE), stale=d.stale) for d in results), _RESULTS),
    )


def _index(ledger: Ledger, last: Draft | None) -> tuple[Line, ...]:
    """The newest replies, and the first of the current goal: "back to the first version" needs it."""
    earlier = [draft for draft in ledger.replies() if draft is not last]
    first = [draft for draft in earlier if draft.goal == ledger.goal][:1]
    listed = dict.fromkeys((*first, *earlier[:-40:-1]))
    lines = (Line(d.id, clip(d.text, _TITLE), d.kind, d.turn, d.stale) for d in listed)
    return tuple(sorted(_lines(lines, _INDEX), key=lambda line: line.turn))


def _line(item: Item, limit: int) -> Line:
    return Line(item.id, clip(item.statement, limit), item.kind, item.source.turn)


def _lines(newest_first: Iterable[Line], budget: int) -> tuple[Line, ...]:
    return tuple(reversed(_within(newest_first, budget, lambda line: len(line.text))))


def _within(things: Iterable[T], budget: int, size: Callable[[T], int]) -> list[T]:
    kept = []
    for thing in things:
        # An id, a label and a line break come with each.
        budget -= size(thing) + 24
        if budget < 0:
            break
        kept.append(thing)
    return kept


def _share(sizes: Sequence[int], budget: int) -> int:
    """The greatest length to which the longest texts can be cut so that all fit."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > budget:
            return budget // (len(sizes) - done)
        budget -= size
    return max(sizes, default=0)

"""What the analyst is shown. Each part has a budget, so turn 200 costs what turn 5 does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from typing import TypeVar

from givens.core.analysis.backlog import MAX_SEGMENTS, Batch
from givens.core.gate.policy import Policy
from givens.core.ledger.items import Item, Shape, Work
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt.changes import swaps_in
from givens.core.text.matching import clip

T = TypeVar("T")

# In characters. With the instructions and the form, the largest excerpt in English fits a window of 8,192 tokens.
_SEGMENTS, _ITEMS, _WITHDRAWN, _GOALS, _INDEX, _RESULTS, _SYSTEM, _TOOLS = 2400, 1800, 300, 500, 600, 300, 500, 200
_LAST_REPLY, _LAST_REPLY_IN_HINDSIGHT = 1200, 240
_REPLY = 8000
_LINE = 240
_TITLE = 80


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
    withdrawn: tuple[Line, ...] = ()
    shape: Shape | None = None
    """None until the goal's opening has been read."""

    def line(self, item: Item) -> str:
        return _text(item)


@dataclass(frozen=True, slots=True)
class TurnExcerpt:
    ledger: LedgerExcerpt
    segments: tuple[Line, ...]
    """Their kind is `material` if they are fenced or attached."""
    other_goals: tuple[Line, ...]
    other_items: tuple[Line, ...]
    """Material, and what a return to one of those goals might correct."""
    replies: tuple[Line, ...]
    last_reply: Line | None
    system: str
    tools: str
    reply: "ReplyExcerpt | None" = None
    """The reply to these segments, if they have gone out already."""
    may_block: bool = False
    today: date | None = None
    """Where a field takes a date."""


@dataclass(frozen=True, slots=True)
class ReplyExcerpt:
    ledger: LedgerExcerpt
    reply: str
    whole: bool = True
    strict: bool = False
    """What it left undone is wanted too. That has no quote to check, so it is worth a second try but no reminder."""


def turn_excerpt(
    ledger: Ledger, batch: Batch, policy: Policy, system: str, tools: str, *, may_block: bool, today: date | None = None
) -> TurnExcerpt:
    # A request stands at either end of what is pasted with it.
    segments = batch.segments
    kept = segments if len(segments) <= MAX_SEGMENTS else (*segments[:8], *segments[8 - MAX_SEGMENTS :])
    unread = [ledger.items[item] for item in kept]
    texts = [clip(item.text, 2 * _TITLE) if item.fenced else item.text for item in unread]
    share = _share([len(text) for text in texts], _SEGMENTS)
    last, excerpt = ledger.last_reply(before=batch.turn), _excerpt(ledger, policy)
    goals = (goal for goal in reversed(ledger.goals.values()) if goal.id != ledger.goal and not goal.series)
    elsewhere = (
        item
        for item in reversed(ledger.items.values())
        if item.goal not in (ledger.goal, None) and item.live and item.kind in ("material", "condition", "assumption")
    )
    answered = any(ledger.path[node].is_reply for node in ledger.nodes_since(batch.turn))
    shown = _LAST_REPLY_IN_HINDSIGHT if answered else _LAST_REPLY
    return TurnExcerpt(
        ledger=excerpt,
        segments=tuple(
            Line(item.id, clip(text, share), item.kind, item.source.turn)
            for item, text in zip(unread, texts, strict=True)
        ),
        other_goals=_lines((Line(goal.id, clip(ledger.goal_text(goal.id) or "", _TITLE)) for goal in goals), _GOALS),
        other_items=_lines((_line(item, _TITLE) for item in elsewhere), _GOALS) if len(ledger.goals) > 1 else (),
        replies=_index(ledger, last),
        last_reply=Line(last.id, clip(last.text, shown), last.kind, last.turn) if last else None,
        system=clip(system, _SYSTEM),
        tools=clip(tools, _TOOLS),
        reply=_with_reply(excerpt, batch.reply) if batch.reply else None,
        may_block=may_block and not answered,
        today=today if any(i.requirement and i.requirement.type == "date" for i in excerpt.items) else None,
    )


def reply_excerpt(ledger: Ledger, reply: Work, policy: Policy) -> ReplyExcerpt:
    return _with_reply(_excerpt(ledger, policy), reply)


def _with_reply(excerpt: LedgerExcerpt, reply: Work) -> ReplyExcerpt:
    return ReplyExcerpt(excerpt, clip(reply.text, _REPLY), whole=len(reply.text) <= _REPLY)


def _excerpt(ledger: Ledger, policy: Policy) -> LedgerExcerpt:
    unread = set(ledger.unread)
    # An answer can be given anew, so a declared question is shown even when it is met.
    met = [item for item in (*ledger.blocking(), *ledger.fields()) if item.declared and item.status != "withdrawn"]
    # What frames the task is kept first, and then the newest.
    framing = {item.id: item for item in in_order([*met, *ledger.framing(), *ledger.checked()])}
    ranked = chain(reversed(framing.values()), (item for item in reversed(ledger.current()) if item.id not in framing))
    live = (item for item in ranked if item.id not in unread and item.kind != "remark")
    kept = in_order(_within(live, _ITEMS + _LINE * len(met), lambda item: len(_text(item))))
    results = reversed(ledger.results(ledger.goal))
    goal, scope = ledger.goals[ledger.goal], (ledger.goal, None)
    return LedgerExcerpt(
        goal=ledger.goal,
        attempted=goal.attempted,
        in_series=goal.series is not None,
        items=tuple(sorted(kept, key=lambda item: not item.met_by)),
        results=_lines((Line(d.id, clip(d.text, _LINE)) for d in results if not d.stale), _RESULTS),
        withdrawn=_lines(
            (_fallen(ledger, item) for item in reversed(ledger.withdrawn()) if item.goal in scope), _WITHDRAWN
        ),
        shape=goal.shape and ledger.shape(policy.shape),
    )


def _text(item: Item) -> str:
    return clip(item.statement, _TITLE if item.kind == "material" else _LINE)


def _fallen(ledger: Ledger, item: Item) -> Line:
    gone = ", ".join(old for old, _ in swaps_in(ledger, item)) or item.statement
    return Line(item.id, clip(gone, _TITLE), item.kind, item.source.turn)


def _index(ledger: Ledger, last: Work | None) -> tuple[Line, ...]:
    """The newest replies, and the first of the current goal: "back to the first version" needs it."""
    if last is None:
        return ()
    newest = (work for work in reversed(ledger.works.values()) if work.kind != "result" and work.node < last.node)
    first = [work for work in ledger.attempts(ledger.goal)[:1] if work.node < last.node]
    listed = dict.fromkeys((*first, *islice(newest, 9)))
    lines = (Line(d.id, " ".join(d.text[:_TITLE].split()), d.kind, d.turn, d.stale) for d in listed)
    return tuple(sorted(_lines(lines, _INDEX), key=lambda line: line.turn))


def _line(item: Item, limit: int) -> Line:
    return Line(item.id, clip(item.statement, limit), item.kind, item.source.turn)


def _lines(newest_first: Iterable[Line], budget: int) -> tuple[Line, ...]:
    return tuple(reversed(_within(newest_first, budget, lambda line: len(line.text))))


def _within(things: Iterable[T], budget: int, size: Callable[[T], int]) -> list[T]:
    kept = []
    for thing in things:
        # An id, a label and a line break come with each.
        budget -= size(thing) + 20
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

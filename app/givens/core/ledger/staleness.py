"""Which work stops being valid.

Work goes stale when something that it depends on is withdrawn or goes stale. What happened never does, so neither does
a report of an action.
"""

from dataclasses import replace

from givens.core.ledger import lifecycle
from givens.core.ledger.items import Item, Work
from givens.core.ledger.state import Ledger
from givens.core.text.matching import occurrences


def withdraw(
    ledger: Ledger, item: Item, cause: str, replaced_by: str | None, removed: str | None = None, at: int | None = None
) -> None:
    """A reply that was asked for at version `at` or later knew of the withdrawal, and does not go stale."""
    ledger.items[item.id] = lifecycle.withdrawn(item, cause, replaced_by, removed)
    ledger.assumptions_withdrawn += item.status == "assumption"
    ledger.unread = [other for other in ledger.unread if other != item.id]
    for question in [other for other in ledger.items.values() if other.met_by == item.id and other.declared]:
        # Nothing has checked that the new words are of the type that a profile asks for.
        typed = question.requirement and (question.requirement.type != "text" or question.requirement.values)
        is_material = replaced_by in ledger.items and ledger.items[replaced_by].fenced
        ledger.items[question.id] = lifecycle.met(
            question, None if is_material or (typed and not removed) else replaced_by
        )
    if item.status != "unconfirmed":
        invalidate(ledger, item, at)
    for accepted in [other for other in ledger.items.values() if other.met_by == item.id]:
        if accepted.status == "assumption":
            withdraw(ledger, accepted, cause, replaced_by, at=at)
    # Whatever the analyst said that it depends on, work that holds the old words does depend on them.
    for work in [work for work in ledger.works.values() if _can_go_stale(work, at) and _could_use(work, item)]:
        if removed and occurrences(removed, work.text):
            ledger.works[work.id] = replace(work, stale=True)
            invalidate(ledger, work, at)


def invalidate(ledger: Ledger, cause: Item | Work, at: int | None = None) -> None:
    """Make stale whatever depends on `cause`, through any depth."""
    # An answer that was only superseded has not passed its staleness on to what names it as a basis.
    things: list[Item | Work] = [*ledger.items.values(), *ledger.works.values()]
    named = {id_ for thing in things for id_ in _bases(thing)}
    exposed = {
        work.id: work for work in ledger.works.values() if _can_go_stale(work, at) or (work.stale and work.id in named)
    }
    echoes = [item for item in ledger.items.values() if item.depends_on and item.kind == "condition"]
    fallen = [cause]
    while fallen:
        basis = fallen.pop()
        for work in [work for work in exposed.values() if depends(work, basis)]:
            ledger.works[work.id] = replace(exposed.pop(work.id), stale=True)
            fallen.append(work)
        if isinstance(basis, Work):
            for echo in [item for item in echoes if _repeats(ledger.items[item.id], basis)]:
                ledger.items[echo.id] = lifecycle.outdated(echo)
                fallen.append(echo)


def supersede(ledger: Ledger, goal: str, before: int) -> None:
    """A new condition outdates the goal's whole answers. An intermediate result stands until its own basis falls."""
    for work in ledger.holding(goal):
        if work.as_of < before:
            ledger.works[work.id] = replace(work, stale=True)


def depends(work: Work, basis: Item | Work) -> bool:
    if isinstance(basis, Item) and basis.source.role == "assistant" and work.id in basis.depends_on:
        return True
    if work.depends_on is not None:
        return basis.id in work.depends_on
    if isinstance(basis, Work):
        return basis.goal == work.goal and basis.node <= work.node and basis.id != work.id
    return _could_use(work, basis)


def _could_use(work: Work, item: Item) -> bool:
    return item.goal in (work.goal, None) and item.seq <= work.as_of


def _bases(thing: Item | Work) -> tuple[str, ...]:
    holds = not thing.stale if isinstance(thing, Work) else thing.kind == "condition" and not thing.outdated
    return thing.depends_on or () if holds else ()


def _can_go_stale(work: Work, at: int | None) -> bool:
    return work.kind != "report" and not work.stale and (at is None or work.as_of < at)


def _repeats(item: Item, work: Work) -> bool:
    return work.id in item.depends_on and item.kind == "condition" and item.live and not item.outdated

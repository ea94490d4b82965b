"""Which work stops being valid.

A draft goes stale when something that it depends on is withdrawn or goes stale. What happened never does: a report of
an action is not a draft in this sense.
"""

from dataclasses import replace

from givens.core.ledger import lifecycle
from givens.core.ledger.items import Draft, Item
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
    # Whatever the analyst said that a draft depends on, one that holds the old words does depend on them.
    for draft in [draft for draft in ledger.drafts.values() if _can_go_stale(draft, at) and _could_use(draft, item)]:
        if removed and occurrences(removed, draft.text):
            ledger.drafts[draft.id] = replace(draft, stale=True)
            invalidate(ledger, draft, at)


def invalidate(ledger: Ledger, cause: Item | Draft, at: int | None = None) -> None:
    """Make stale whatever depends on `cause`, through any depth."""
    # An answer that was only superseded has not passed its staleness on to what names it as a basis.
    things: list[Item | Draft] = [*ledger.items.values(), *ledger.drafts.values()]
    named = {id_ for thing in things for id_ in _bases(thing)}
    exposed = {
        draft.id: draft
        for draft in ledger.drafts.values()
        if _can_go_stale(draft, at) or (draft.stale and draft.id in named)
    }
    echoes = [item for item in ledger.items.values() if item.depends_on and item.kind == "condition"]
    fallen = [cause]
    while fallen:
        basis = fallen.pop()
        for draft in [draft for draft in exposed.values() if depends(draft, basis)]:
            ledger.drafts[draft.id] = replace(exposed.pop(draft.id), stale=True)
            fallen.append(draft)
        if isinstance(basis, Draft):
            for echo in [item for item in echoes if _repeats(ledger.items[item.id], basis)]:
                ledger.items[echo.id] = lifecycle.outdated(echo)
                fallen.append(echo)


def supersede(ledger: Ledger, goal: str, before: int) -> None:
    """A new condition outdates the goal's whole answers. An intermediate result stands until its own basis falls."""
    for draft in ledger.holding(goal):
        if draft.as_of < before:
            ledger.drafts[draft.id] = replace(draft, stale=True)


def depends(draft: Draft, basis: Item | Draft) -> bool:
    if isinstance(basis, Item) and basis.source.role == "assistant" and draft.id in basis.depends_on:
        return True
    if draft.depends_on is not None:
        return basis.id in draft.depends_on
    if isinstance(basis, Draft):
        return basis.goal == draft.goal and basis.node <= draft.node and basis.id != draft.id
    return _could_use(draft, basis)


def _could_use(draft: Draft, item: Item) -> bool:
    return item.goal in (draft.goal, None) and item.seq <= draft.as_of


def _bases(thing: Item | Draft) -> tuple[str, ...]:
    holds = not thing.stale if isinstance(thing, Draft) else thing.kind == "condition" and not thing.outdated
    return thing.depends_on or () if holds else ()


def _can_go_stale(draft: Draft, at: int | None) -> bool:
    return draft.kind != "report" and not draft.stale and (at is None or draft.as_of < at)


def _repeats(item: Item, draft: Draft) -> bool:
    return draft.id in item.depends_on and item.kind == "condition" and item.live and not item.outdated

"""A person's changes to the ledger. They belong to the session, so each is worked out anew on every branch."""

from collections.abc import Iterable
from dataclasses import replace

from givens.core.ledger.events import Edited
from givens.core.ledger.items import Item, Source
from givens.core.ledger.staleness import invalidate, supersede, withdraw
from givens.core.ledger.state import Ledger
from givens.core.progress import add_cause

BY_EDIT = "Edited over REST"


def insert(ledger: Ledger, item: Item) -> None:
    if item.goal is not None and item.goal not in ledger.goals:
        item = replace(item, goal=ledger.goal)
    ledger.items[item.id] = item
    if item.status == "confirmed":
        supersede(ledger, item.goal or ledger.goal, item.seq)
    # A new prerequisite is the gate's business: the model has nothing to learn until it is answered.
    if not item.is_prerequisite:
        add_cause(ledger, "edit", item.seq, (item.id,))


def edit(ledger: Ledger, event: Edited, seq: int) -> None:
    old = ledger.items.get(event.item)
    if old is None:
        return
    status = event.status or old.status
    if status == "withdrawn":
        if old.status != "withdrawn":
            withdraw(ledger, old, BY_EDIT, None)
            add_cause(ledger, "edit", seq, (old.id,))
        return

    # A caller may send back what it was shown: an answer with its question in front.
    text = event.text.removeprefix(f"{old.about} → ") if event.text and old.about else event.text
    new = replace(old, status=status, text=text or old.text)
    if status == "unconfirmed" and old.declared and old.about and not text:
        new = replace(new, kind="question", text=old.about, about=None)
    if event.blocking is not None:
        new = replace(new, blocking=event.blocking)
    if new == old and (old.declared or not event.blocking):
        return
    if old.status == "withdrawn":
        new = reinstated(ledger, new, seq, BY_EDIT)
    if old.is_stated and old.met_by:
        new = replace(new, met_by=None)
    if status == "confirmed" and old.kind == "question":
        new = replace(new, kind="condition", about=old.text if new.text != old.text else None, met_by=None)
    elif new.text != old.text and (old.status != "unconfirmed" or old.source.role == "user"):
        # The earlier wording stays on record, as withdrawn.
        ledger.items[f"i{seq}"] = replace(old, id=f"i{seq}", status="withdrawn", cause=BY_EDIT, replaced_by=old.id)
    if old.status in ("confirmed", "assumption") and (new.text != old.text or status != "confirmed"):
        invalidate(ledger, old)
    if status == "confirmed" and (old.status != "assumption" or new.text != old.text):
        supersede(ledger, old.goal or ledger.goal, seq)
        new = replace(new, seq=seq)
    new = replace(new, blocking=new.blocking and status == "unconfirmed")
    if new.text != old.text or old.source.role != "user" or new.blocking or status == "assumption":
        new = _vouched_for(ledger, new)
    # A declared prerequisite spans all goals, or an analyst that saw a new topic could open the gate.
    ledger.items[old.id] = replace(new, goal=None) if new.blocking else new
    ledger.unread = tuple(other for other in ledger.unread if other != old.id)
    if status != "confirmed":
        _reopen_questions(ledger, old)
    add_cause(ledger, "edit", seq, (old.id,))


def edits_to_repeat(left: Ledger, resent: Iterable[Item]) -> list[Edited]:
    """The edits of the branch that was `left`, for the same sentences of the same turns on a new one.

    A client that changes an early message sends the later ones again, which is not the user saying them again.
    """
    removed = (item for item in left.withdrawn() if item.cause == BY_EDIT)
    by_source = {item.source: item for item in removed}
    repeated = []
    for item in resent:
        if old := by_source.get(item.source):
            new = left.items.get(old.replaced_by or "")
            if new and new.declared and new.status == "confirmed":
                repeated.append(Edited(item.id, text=new.text))
            else:
                repeated.append(Edited(item.id, "withdrawn"))
    return repeated


def reinstated(ledger: Ledger, item: Item, seq: int, cause: str) -> Item:
    """`item` as it holds again. Whatever had taken its place is withdrawn."""
    for rival in rivals(ledger, item):
        withdraw(ledger, rival, cause, item.id)
    return replace(item, seq=seq, cause=None, replaced_by=None, removed=None)


def rivals(ledger: Ledger, item: Item) -> list[Item]:
    """The live items that took a withdrawn one's place, directly or not, and the corrections that put them there."""
    chain: dict[str, Item] = {}
    successor = item
    while (following := ledger.items.get(successor.replaced_by or "")) and following.id not in chain:
        chain[following.id] = successor = following
    relatives = (other for other in ledger.items.values() if item.id in other.family or other.id in chain)
    return [other for other in relatives if other.live and other.id != item.id]


def _vouched_for(ledger: Ledger, item: Item) -> Item:
    kind = "condition" if item.status == "confirmed" and item.kind in ("assumption", "offer", "unsorted") else item.kind
    source = Source(ledger.turn.number, "rest", item.text)
    return replace(item, kind=kind, source=source, depends_on=(), outdated=False, part=None)


def _reopen_questions(ledger: Ledger, answer: Item) -> None:
    for question in [item for item in ledger.items.values() if item.met_by == answer.id and item.declared]:
        ledger.items[question.id] = replace(question, met_by=None)

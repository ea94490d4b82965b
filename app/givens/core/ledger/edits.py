"""A person's changes to the ledger. They belong to the session, so each is worked out anew on every branch."""

from collections.abc import Iterable
from dataclasses import replace

from givens.core.ledger import lifecycle
from givens.core.ledger.events import Edited, ShapeFixed
from givens.core.ledger.items import ANSWER_MARK, Item
from givens.core.ledger.staleness import invalidate, supersede, withdraw
from givens.core.ledger.state import Ledger
from givens.core.text.matching import occurs

BY_EDIT = "Edited over REST"


def insert(ledger: Ledger, item: Item) -> None:
    if item.goal is not None and item.goal not in ledger.goals:
        item = lifecycle.moved_to(item, ledger.goal)
    ledger.items[item.id] = item
    if item.status == "confirmed":
        supersede(ledger, item.goal or ledger.goal, item.seq)
    # A new prerequisite is the gate's business: the model has nothing to learn until it is answered.
    if not (item.is_prerequisite or item.requirement):
        ledger.add_cause("edit", item.seq, (item.id,))


def fix_shape(ledger: Ledger, event: ShapeFixed) -> None:
    if goal := ledger.goals.get(event.goal):
        ledger.goals[goal.id] = replace(goal, fixed_shape=event.shape)


def edit(ledger: Ledger, event: Edited, seq: int) -> None:
    """One event can hold several commands, such as a new status and a new text."""
    old = ledger.items.get(event.item)
    if old is None:
        return
    if (event.status or old.status) == "withdrawn":
        _withdraw(ledger, old, seq)
        return
    new = _as_requested(old, event)
    if new == old and (old.declared or not event.blocking):
        return
    if old.status == "withdrawn":
        new = _reinstate(ledger, new, seq)
    if old.is_stated and old.met_by:
        new = lifecycle.met(new, None)
    if new.status == "confirmed" and old.kind == "question":
        new = lifecycle.answered_by_hand(new, old.text)
        if (earlier := ledger.items.get(old.met_by or "")) and old.declared:
            ledger.items[earlier.id] = lifecycle.no_longer_answering(earlier, old.text)
    elif new.text != old.text:
        _keep_wording(ledger, old, seq)
    if old.status in ("confirmed", "assumption") and (new.text != old.text or new.status != "confirmed"):
        invalidate(ledger, old)
    new = _confirm(ledger, old, new, seq) if new.status == "confirmed" else new
    ledger.items[old.id] = _take_over(ledger, old, new)
    ledger.unread = [other for other in ledger.unread if other != old.id]
    if new.status != "confirmed":
        _reopen_questions(ledger, old)
    elif new.text != old.text:
        _refill(ledger, new)
    ledger.add_cause("edit", seq, (old.id,))


def _as_requested(old: Item, event: Edited) -> Item:
    # A caller may send back what it was shown: an answer with its question in front.
    text = event.text.removeprefix(old.about + ANSWER_MARK) if event.text and old.about else event.text
    blocking = old.blocking if event.blocking is None else event.blocking
    new = lifecycle.edited(old, event.status or old.status, text or old.text, blocking=blocking)
    if new.status == "unconfirmed" and old.declared and old.about and not text:
        return lifecycle.asked_again(new, old.about)
    return new


def _withdraw(ledger: Ledger, item: Item, seq: int) -> None:
    if item.status != "withdrawn":
        withdraw(ledger, item, BY_EDIT, None)
        ledger.add_cause("edit", seq, (item.id,))


def _reinstate(ledger: Ledger, item: Item, seq: int) -> Item:
    """Whatever had taken its place is withdrawn."""
    for rival in rivals(ledger, item):
        withdraw(ledger, rival, BY_EDIT, item.id)
    return lifecycle.reinstated(item, seq, item.status)


def _keep_wording(ledger: Ledger, old: Item, seq: int) -> None:
    if old.status != "unconfirmed" or old.kind not in ("question", "offer"):
        earlier = lifecycle.earlier_wording(seq, old, BY_EDIT)
        ledger.items[earlier.id] = earlier


def _confirm(ledger: Ledger, old: Item, new: Item, seq: int) -> Item:
    """An assumption that is confirmed as it stands changes nothing for the work that rests on it."""
    if old.status == "assumption" and new.text == old.text:
        return new
    supersede(ledger, old.goal or ledger.goal, seq)
    return lifecycle.holding_from(new, seq)


def _take_over(ledger: Ledger, old: Item, new: Item) -> Item:
    new = new if new.status == "unconfirmed" else lifecycle.released(new)
    if new.text != old.text or old.source.role != "user" or new.blocking or new.status == "assumption":
        new = lifecycle.vouched_for(new, ledger.turn.number)
    # A declared prerequisite spans all goals, or an analyst that saw a new topic could open the gate.
    return lifecycle.moved_to(new, None) if new.blocking else new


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


def rivals(ledger: Ledger, item: Item) -> list[Item]:
    """The live items that took a withdrawn one's place, directly or not, and the corrections that put them there."""
    chain: dict[str, Item] = {}
    successor = item
    while (following := ledger.items.get(successor.replaced_by or "")) and following.id not in chain:
        chain[following.id] = successor = following
    relatives = (other for other in ledger.items.values() if item.id in other.family or other.id in chain)
    return [other for other in relatives if other.live and other.id != item.id]


def _reopen_questions(ledger: Ledger, answer: Item) -> None:
    for question in [item for item in ledger.items.values() if item.met_by == answer.id and item.declared]:
        ledger.items[question.id] = lifecycle.met(question, None)


def _refill(ledger: Ledger, answer: Item) -> None:
    """A field whose words were edited away has the new text for its value, or is open again if that does not fit."""
    for question in ledger.fields():
        if question.met_by == answer.id and not (question.answer and occurs(question.answer.words, answer.text)):
            fits = question.requirement and not question.requirement.misfit(answer.text)
            ledger.items[question.id] = lifecycle.met(question, answer.id if fits else None)

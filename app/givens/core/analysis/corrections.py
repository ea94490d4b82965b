"""Withdraw what the user has taken back, and no more. In doubt, both statements stay."""

from givens.core.ledger import lifecycle
from givens.core.ledger.edits import rivals
from givens.core.ledger.events import Added, Changed, Withdrawn
from givens.core.ledger.items import Item
from givens.core.ledger.session import Session
from givens.core.text.matching import occurrences


def correct(session: Session, segment: Item, target: Item, old: str | None, new: str | None) -> list[Item]:
    """Withdraw `old` from `target` because of `segment`. Returns what was withdrawn, which may be nothing."""
    if not target.live or target.place >= segment.place or target.kind == "question" or target.blocking:
        return []
    if old is None or (target.source.role != "user" and target.status != "confirmed") or _is_all_of(old, target):
        old = None
    elif target.kind == "material" or len(occurrences(old, target.statement)) != 1:
        return []
    if new is not None and (new == old or not occurrences(new, segment.text)):
        new = None

    ledger = session.ledger
    family = tuple(dict.fromkeys((*target.family, target.id)))
    relatives = [
        item
        for item in ledger.items.values()
        if item.live and item.id != target.id and item.place < segment.place and set(item.family) & set(family)
    ]
    withdrawn = [target]
    _withdraw(session, segment, target, old, new, family)
    for relative in relatives:
        shared = old if old and len(occurrences(old, relative.statement)) == 1 else None
        if shared or _carried_the_value(relative, target, old):
            _withdraw(session, segment, relative, shared or _part_from(target, relative), new, family)
            withdrawn.append(relative)

    segment = ledger.items[segment.id]
    session.record(Changed(lifecycle.as_correction(segment, family, new if old else segment.inserted)))
    return withdrawn


def reinstate(session: Session, segment: Item, target: Item) -> list[Item]:
    """Make a withdrawn statement of the user's hold again. Returns what that displaces."""
    if target.status != "withdrawn" or target.source.role not in ("user", "rest") or target.kind == "question":
        return []
    ledger = session.ledger
    displaced = [item for item in rivals(ledger, target) if item.id != segment.id]
    # A correction and the sentence that it amended fell together, and neither is whole without the other.
    returning = [item for item in ledger.withdrawn() if item is target or _fell_together(item, target)]
    for rival in displaced:
        session.record(Withdrawn(rival.id, segment.text, target.id))
    for item in returning:
        live = lifecycle.reinstated(item, segment.seq, "confirmed")
        session.record(Changed(lifecycle.met(lifecycle.released(live), None)))
    session.record(Changed(lifecycle.as_reversal(segment, (target.id, *(item.id for item in displaced)))))
    return displaced


def _fell_together(one: Item, other: Item) -> bool:
    related = one.replaced_by in one.family and one.replaced_by in other.family
    return related and (one.replaced_by, one.cause) == (other.replaced_by, other.cause)


def _is_all_of(old: str, item: Item) -> bool:
    return old.strip(" .!") in (item.text.strip(" .!"), item.statement.strip(" .!"))


def _carried_the_value(relative: Item, target: Item, old: str | None) -> bool:
    """Whether the two are a correction and the sentence that it amended, and the value they share is going."""
    gone = old or target.statement
    return bool((relative.inserted and relative.inserted in gone) or (_part_from(target, relative) and old is None))


def _part_from(correction: Item, sentence: Item) -> str | None:
    words = correction.inserted
    return words if words and len(occurrences(words, sentence.statement)) == 1 else None


def _withdraw(
    session: Session, segment: Item, item: Item, old: str | None, new: str | None, family: tuple[str, ...]
) -> None:
    items = session.ledger.items
    met = [question.id for question in items.values() if question.met_by == item.id and question.declared]
    _amend(session, segment, item, old, new, family)
    # A declared prerequisite is open again if nothing took the old words' place, or nothing that it allows.
    for question in map(items.__getitem__, met):
        needs = question.requirement
        if question.met_by and (new is None or (needs and old and needs.allows(old) and not needs.allows(new))):
            session.record(Changed(lifecycle.met(question, None)))


def _amend(
    session: Session, segment: Item, item: Item, old: str | None, new: str | None, family: tuple[str, ...]
) -> None:
    if old is None or not (occurrences(old, item.text) or occurrences(old, item.about or "")):
        session.record(Withdrawn(item.id, segment.text, segment.id))
        return
    rest = lifecycle.remainder(session.next_seq, item, segment, old, new, family)
    session.record(Added(rest))
    session.record(Withdrawn(item.id, segment.text, rest.id, old))

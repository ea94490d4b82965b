"""Withdraw what the user has taken back, and no more. In doubt, both statements stay."""

from dataclasses import replace

from givens.core.ledger.edits import rivals
from givens.core.ledger.events import Added, Changed, Withdrawn
from givens.core.ledger.items import GAP, Item
from givens.core.ledger.session import Session
from givens.core.requirements import meets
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
    related = tuple(dict.fromkeys((*segment.family, *family)))
    session.record(Changed(replace(segment, family=related, inserted=new if old else segment.inserted)))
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
        live = replace(item, status="confirmed", seq=segment.seq, cause=None, replaced_by=None, removed=None)
        session.record(Changed(replace(live, blocking=False, met_by=None)))
    family = tuple(dict.fromkeys((*segment.family, target.id, *(item.id for item in displaced))))
    kind = "condition" if segment.kind == "remark" else segment.kind
    session.record(Changed(replace(segment, family=family, kind=kind)))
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
        if question.met_by and (new is None or (needs and old and meets(needs, old) and not meets(needs, new))):
            session.record(Changed(replace(question, met_by=None)))


def _amend(
    session: Session, segment: Item, item: Item, old: str | None, new: str | None, family: tuple[str, ...]
) -> None:
    in_text = occurrences(old, item.text) if old else []
    in_about = occurrences(old, item.about) if old and item.about else []
    if old is None or not (in_text or in_about):
        session.record(Withdrawn(item.id, segment.text, segment.id))
        return

    def amended(text: str, at: int) -> str:
        return text[:at] + (new or GAP) + text[at + len(old) :]

    seq = session.next_seq
    pieces = item.source.quote.split(old)
    rest = replace(
        item,
        id=f"i{seq}",
        seq=segment.seq,
        text=amended(item.text, in_text[0]) if in_text else item.text,
        about=amended(item.about, in_about[0]) if in_about and item.about else item.about,
        source=replace(item.source, quote=max(pieces, key=len).strip() or segment.text),
        family=tuple(dict.fromkeys((*family, item.id))),
        inserted=new if item.inserted else None,
    )
    session.record(Added(rest))
    session.record(Withdrawn(item.id, segment.text, rest.id, old))

"""Withdraw what the user has taken back, and no more. In doubt, both statements stay."""

import re
from collections.abc import Sequence

from givens.core.analysis.answers import after_correction
from givens.core.analysis.proposals import Correction
from givens.core.analysis.rules import still_asked_for
from givens.core.ledger import lifecycle
from givens.core.ledger.edits import rivals
from givens.core.ledger.events import Added, Changed, Withdrawn
from givens.core.ledger.items import Item
from givens.core.ledger.session import Session
from givens.core.text.matching import numbers_in, occurrences, occurs, same_stem

_WORD_BEFORE, _WORD_AFTER = re.compile(r"[^\W\d_]+ ?\Z"), re.compile(r" ?[^\W\d_]+")
_PIECE = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d]+|.", re.DOTALL)


def correct_all(session: Session, corrections: Sequence[Correction]) -> list[Item]:
    """Returns what was withdrawn, which may be nothing."""
    items = session.ledger.items
    known = [correction for correction in dict.fromkeys(corrections) if correction.item in items]
    withdrawn: list[Item] = []
    for correction in [correction for correction in known if _is_meant(correction, known, items)]:
        target = items[correction.item]
        # Two corrections of one sentence: the second applies to what the first left.
        while target.removed and target.replaced_by and any(item.id == target.id for item in withdrawn):
            target = items[target.replaced_by]
        if items[correction.segment].live:
            withdrawn += _correct(session, items[correction.segment], target, correction.old, correction.new)
    return withdrawn


def _is_meant(correction: Correction, proposed: Sequence[Correction], items: dict[str, Item]) -> bool:
    """Where one value stands in several of the user's sentences, the words around it must say which is corrected."""
    target, old = items[correction.item], correction.old
    rivalling = (
        items[other.item]
        for other in proposed
        if (other.segment, other.old) == (correction.segment, old) and other.item != target.id
    )
    others = [item for item in rivalling if item.is_stated and not _are_related(item, target)]
    if old is None or not others or not target.is_stated:
        return True
    own, *theirs = (
        _agreement(old, item.text, correction.new, items[correction.segment].text) for item in (target, *others)
    )
    return own >= max(1, *theirs)


def _are_related(one: Item, other: Item) -> bool:
    return bool({one.id, *one.family} & {other.id, *other.family})


def _neighbours(words: str, text: str, at: int) -> tuple[str, str]:
    before, after = _WORD_BEFORE.search(text[max(0, at - 40) : at]), _WORD_AFTER.match(text, at + len(words))
    return before[0] if before else "", after[0] if after else ""


def _agreement(old: str, text: str, new: str | None, correction: str, at: int | None = None) -> int:
    """How well the words beside `old` in `text` match those beside either value in `correction`.

    What follows a number names what it counts, so that weighs more than what comes before.
    """
    theirs = [
        _neighbours(words, correction, start) for words in (old, new or old) for start in occurrences(words, correction)
    ]
    ours = [_neighbours(old, text, start) for start in (occurrences(old, text) if at is None else [at])]

    return max((same_stem(a[0], b[0]) + 2 * same_stem(a[1], b[1]) for a in ours for b in theirs), default=0)


def _pinned_down(old: str, new: str | None, text: str, correction: str) -> tuple[str, str | None] | None:
    """`old` and `new`, with a neighbouring word if it takes one to say which `old` in `text` is meant."""
    places = occurrences(old, text)
    if len(places) < 2:
        return (old, new) if places else None
    scores = sorted((_agreement(old, text, new, correction, at), at) for at in places)
    if new is None or scores[-1][0] == scores[-2][0]:
        return None
    before, after = _neighbours(old, text, scores[-1][1])
    before = "" if scores[-1][0] > 1 else before
    after = after if scores[-1][0] > 1 else ""
    wider = before + old + after
    return (wider, before + new + after) if len(occurrences(wider, text)) == 1 else None


def _is_copied(new: str, old: str | None, correction: str) -> bool:
    """From the correction, apart from words at either end that it shares with `old`: "3 hats" can become "4 hats"."""
    ours, theirs = _PIECE.findall(new), _PIECE.findall(old or "")
    for end in (0, -1):
        while ours and theirs and ours[end] == theirs[end]:
            del ours[end], theirs[end]
    return occurs(new, correction) or occurs("".join(ours), correction)


def _with_neighbours(new: str, old: str, text: str) -> str:
    """Where a figure stands twice, the words around it only say which is meant: "3 hats" and "4" make "4 hats"."""
    match numbers_in(old), numbers_in(new):
        case [before], [after] if len(occurrences(before, text)) > 1 and new.replace(after, before) in old:
            return old.replace(before, after)
    return new


def _correct(session: Session, segment: Item, target: Item, old: str | None, new: str | None) -> list[Item]:
    """Withdraw `old` from `target` because of `segment`."""
    if (
        not target.live
        or not target.precedes(segment)
        or target.kind == "question"
        or target.blocking
        or target.requirement
    ):
        return []
    # The reading can come late, and a person may have edited the item since the user spoke.
    if target.declared and target.seq > segment.seq:
        return []
    if new is not None and (new == old or not _is_copied(new, old, segment.text)):
        new = None
    new = _with_neighbours(new, old, target.statement) if old and new else new
    value = old
    if old is None or (target.source.role != "user" and target.status != "confirmed") or _is_all_of(old, target):
        old = None
    elif target.kind != "material" and (pinned := _pinned_down(old, new, target.statement, segment.text)):
        old, new = pinned
    else:
        return []

    ledger = session.ledger
    family = tuple(dict.fromkeys((*target.family, target.id)))
    relatives = [
        item
        for item in ledger.items.values()
        if item.family and item.live and item.id != target.id and item.place < segment.place
        if set(item.family) & set(family)
    ]
    withdrawn = [target]
    _withdraw(session, segment, target, old, new, family)
    for relative in relatives:
        # Only a value that one of them put into the other is the same value in both.
        carried = value and any(occurrences(value, item.inserted or "") for item in (target, relative))
        shared = _pinned_down(old, new, relative.statement, target.statement) if old and carried else None
        if shared or (old is None and _carried_the_value(relative, target)):
            _withdraw(session, segment, relative, *(shared or (_part_from(target, relative), new)), family)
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
        session.record(Withdrawn(rival.id, segment.text, target.id, at=segment.seq))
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


def _carried_the_value(relative: Item, target: Item) -> bool:
    """Whether the two are a correction and the sentence that it amended."""
    return bool((relative.inserted and relative.inserted in target.statement) or _part_from(target, relative))


def _part_from(correction: Item, sentence: Item) -> str | None:
    words = correction.inserted
    return words if words and len(occurrences(words, sentence.statement)) == 1 else None


def _withdraw(
    session: Session, segment: Item, item: Item, old: str | None, new: str | None, family: tuple[str, ...]
) -> None:
    items = session.ledger.items
    met = [question for question in items.values() if question.met_by == item.id and question.declared]
    _amend(session, segment, item, old, new, family)
    for before in met:
        question = after_correction(session.ledger, before, items[item.id], new)
        if question != items[question.id]:
            session.record(Changed(question))
        if question.met_by == segment.id and item.about and not items[segment.id].about:
            session.record(Changed(lifecycle.as_answer(items[segment.id], item.about)))


def _amend(
    session: Session, segment: Item, item: Item, old: str | None, new: str | None, family: tuple[str, ...]
) -> None:
    if old is None or not (occurrences(old, item.text) or occurrences(old, item.about or "")):
        session.record(Withdrawn(item.id, segment.text, segment.id, at=segment.seq))
        return
    rest = lifecycle.remainder(session.next_seq, item, segment, old, new, family)
    if kept := still_asked_for(item, rest, session.ledger.language):
        rest = lifecycle.with_checks(rest, kept)
    session.record(Added(rest))
    session.record(Withdrawn(item.id, segment.text, rest.id, old, segment.seq))

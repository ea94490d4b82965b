"""What a correction changed, in as few words as will say it: “75 pounds” is now “60 pounds”."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from string import Template
from typing import NamedTuple

from givens.core.ledger.items import GAP, Item, item_id
from givens.core.ledger.lifecycle import as_answer, reworded
from givens.core.ledger.state import Ledger
from givens.core.prompt.phrases import Phrases, bullets, section
from givens.core.text.matching import clip, numbers_in, occurs, same_stem, says_again, token_spans

_MARK = re.compile(rf"{re.escape(GAP)}|\S")
_MOST_NOTED = 8
_MOST_OTHER_WORDS = 4
_LINE = 200
_LONGEST_COMPARED = 2000


class _Piece(NamedTuple):
    start: int
    end: int
    text: str


def changes(ledger: Ledger, fallen: Iterable[Item], phrases: Phrases) -> str:
    holding = {item.statement for item in ledger.current()}
    lines = [
        Template(phrases.now if new else phrases.gone).substitute(old=clip(old, _LINE), new=clip(new, _LINE))
        for item in fallen
        # A correction that was itself corrected says nothing that its sentence does not.
        if item.kind not in ("question", "offer", "remark") and not item.inserted and item.statement not in holding
        for old, new in swaps_in(ledger, item)
    ]
    return section(phrases.changed, bullets([*dict.fromkeys(lines)][-_MOST_NOTED:]))


def swaps_in(ledger: Ledger, fallen: Item) -> list[tuple[str, str]]:
    """The words of a withdrawn item that are gone, each with those that stand in their place today, if any."""
    now = wording_now(ledger, fallen)
    if now is None or max(len(now.text), len(fallen.text)) > _LONGEST_COMPARED:
        return [(fallen.statement, now.statement if now else "")]
    if fallen.removed and occurs(fallen.removed, fallen.text):
        # The questions that a sentence answers can change too, and are no part of its correction.
        fallen, now = as_answer(fallen, None), as_answer(now, None)
    old, new = _pieces(fallen.statement), _pieces(now.statement)
    steps = SequenceMatcher(None, [t.text for t in old], [t.text for t in new], autojunk=False).get_opcodes()
    spans: list[list[int]] = []
    for tag, i1, i2, j1, j2 in steps:
        if tag == "equal":
            continue
        if spans and i1 - spans[-1][1] <= 1:
            spans[-1][1], spans[-1][3] = i2, j2
        else:
            spans.append([i1, i2, j1, j2])
    swaps = []
    for i1, i2, j1, j2 in spans:
        # A bare number could be any of several, so the word after it comes along.
        unit = int(i1 < i2 < len(old) and old[i2 - 1].text[0].isdigit() and old[i2].text[0].isalpha())
        came = _stretch(now, new[j1 : j2 + unit]) if j1 < j2 and new[j1].text != GAP else ""
        if gone := _stretch(fallen, old[i1 : i2 + unit]):
            swaps.append((gone, came))
    return swaps


def leans_on_old_words(ledger: Ledger, fallen: Item) -> bool:
    """Whether several figures gave way to fewer, so that the new words may not say it all: a date, and "the 4th"."""
    if len(numbers_in(fallen.removed or "")) < 2 or (now := wording_now(ledger, fallen)) is None:
        return False
    return GAP not in now.text and len(numbers_in(now.text)) < len(numbers_in(fallen.text))


def _pieces(text: str) -> list[_Piece]:
    """Words, numbers, and the marks between them."""
    spans, at = [], 0
    for start, end in (*token_spans(text), (len(text), len(text))):
        spans += [*(mark.span() for mark in _MARK.finditer(text, at, start)), (start, end)]
        at = end
    return [_Piece(start, end, text[start:end]) for start, end in spans[:-1]]


def _stretch(item: Item, pieces: list[_Piece]) -> str:
    return item.statement[pieces[0].start : pieces[-1].end] if pieces else ""


def wording_now(ledger: Ledger, item: Item) -> Item | None:
    """What is left of a sentence after all its corrections and edits. None if all of it is withdrawn."""
    seen = set()
    while item.status == "withdrawn":
        seen.add(item.id)
        following = ledger.items.get(item.replaced_by or "")
        if following is None or following.place != item.place or following.id in seen:
            return None
        item = following
    return item


def as_corrected(ledger: Ledger, items: Iterable[Item]) -> list[Item]:
    """As if the user had said it right the first time."""
    return [item for item in items if not (item.inserted and _says_nothing_more(ledger, item, item.inserted))]


def marked_as_applied(ledger: Ledger, items: Iterable[Item], phrases: Phrases) -> list[Item]:
    """A correction that stays says what has been done with it, or "drop the last one" would be carried out twice."""
    return [
        reworded(item, f"{item.text} ({mark})") if item.family and (mark := _done_with(ledger, item, phrases)) else item
        for item in items
    ]


def _done_with(ledger: Ledger, item: Item, phrases: Phrases) -> str:
    said = ledger.items[item_id(item.place)].text if item.is_remainder and item.inserted else item.text
    fallen = [old for id_ in item.family if (old := ledger.items.get(id_)) and old.cause == said]
    fallen = [old for old in fallen if old.source.role == "user" and old.place != item.place]
    if fallen and item.inserted:
        # It can be applied again only where a figure that it replaced is still to be found.
        replaced = {figure for old in fallen for figure in numbers_in(old.removed or "")} - {*numbers_in(item.inserted)}
        left = {figure for old in fallen if (now := wording_now(ledger, old)) for figure in numbers_in(now.text)}
        return Template(phrases.applied).substitute(new=item.inserted) if replaced & left else ""
    # A sentence that is said again, or a new answer to the same question, has simply taken the old one's place.
    gone = any(old.removed or not (item.about or says_again(item.text, old.text)) for old in fallen)
    return phrases.removed if gone else ""


def _says_nothing_more(ledger: Ledger, item: Item, inserted: str) -> bool:
    """Whether code has applied this correction in place, and the sentences that it amended have all of its words.

    On the analyst's word it may have a few others, such as an apology: no figure or name, and none after its values.
    """
    amended = [ledger.items[id_] for id_ in item.family if id_ in ledger.items and not ledger.items[id_].inserted]
    today = [now for old in amended if (now := wording_now(ledger, old)) and now.place != item.place]
    if not any(inserted in now.statement and now.is_stated and now.goal in (item.goal, None) for now in today):
        return False
    if item.about and not any(item.about in now.statement for now in today):
        return False
    known = {token for other in (*amended, *today) for token in _tokens(other.statement)}
    own = _tokens(item.text)
    extra = [at for at, token in enumerate(own) if not any(same_stem(token, other) for other in known)]
    if not extra:
        return True
    plain = all(own[at].isalpha() and (at == 0 or len(own[at]) == 1 or not own[at][0].isupper()) for at in extra)
    return item.only_corrects and plain and len(extra) <= _MOST_OTHER_WORDS and extra[-1] < len(own) - 1


def _tokens(text: str) -> list[str]:
    return [text[start:end] for start, end in token_spans(text)]

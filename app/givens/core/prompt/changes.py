"""What a correction changed, in as few words as will say it: “75 pounds” is now “60 pounds”."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from string import Template

from givens.core.ledger.items import GAP, Item
from givens.core.ledger.lifecycle import reworded
from givens.core.ledger.state import Ledger
from givens.core.prompt.cues import cues_for
from givens.core.prompt.phrases import Phrases, bullets, section
from givens.core.text.matching import clip, numbers_in, words_in

_TOKEN = re.compile(rf"{re.escape(GAP)}|\d+(?:[.,:]\d+)*|[\u3040-\u9fff]|[^\W\d]+|\S")
_MOST_NOTED = 8
_LINE = 200
_LONGEST_COMPARED = 2000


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
    old, new = (list(_TOKEN.finditer(item.statement)) for item in (fallen, now))
    steps = SequenceMatcher(None, [t[0] for t in old], [t[0] for t in new], autojunk=False).get_opcodes()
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
        unit = int(i1 < i2 < len(old) and old[i2 - 1][0][0].isdigit() and old[i2][0].isalpha())
        came = _stretch(new[j1 : j2 + unit]) if j1 < j2 and new[j1][0] != GAP else ""
        if gone := _stretch(old[i1 : i2 + unit]):
            swaps.append((gone, came))
    return swaps


def _stretch(tokens: list[re.Match[str]]) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""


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
    kept = (item for item in items if not says_nothing_more(ledger, item))
    return [reworded(item, without_apology(ledger, item)) for item in kept]


def says_nothing_more(ledger: Ledger, item: Item) -> bool:
    """Whether it is a correction that code has applied in place, or the apology that came with one."""
    own = _substance(cues_for(ledger).filler.sub(" ", item.text))
    if not item.inserted:
        return not own and item.source.role == "user" and not item.fenced and _beside_a_correction(ledger, item)
    amended = [ledger.items[id_] for id_ in item.family if id_ in ledger.items and not ledger.items[id_].inserted]
    today = [now for old in amended if (now := wording_now(ledger, old)) and now.place != item.place]
    known = _substance(" ".join(other.statement for other in (*amended, *today)))
    in_its_brief = (now for now in today if now.is_stated and now.goal in (item.goal, None))
    return any(item.inserted in now.statement for now in in_its_brief) and own <= known


def without_apology(ledger: Ledger, item: Item) -> str:
    """A correction that restates a whole sentence stays, but not the "Sorry, I meant" in front of it."""
    return cues_for(ledger).after_apology(item.text) if item.family and not item.is_remainder else item.text


def _beside_a_correction(ledger: Ledger, item: Item) -> bool:
    if not cues_for(ledger).correcting.search(item.text) or item.family:
        return False
    return any(
        other.family and not other.is_remainder and other.source.turn == item.source.turn for other in ledger.current()
    )


def _substance(text: str) -> set[str]:
    words = (word.removesuffix("s") for word in words_in(text.casefold()))
    return {*numbers_in(text), *(piece for word in words for piece in _TOKEN.findall(word))}

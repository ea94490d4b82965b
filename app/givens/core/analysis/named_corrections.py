"""Corrections that name their old value, as "there are 30 children, not 20" does. Code reads these without help."""

import re
from collections.abc import Iterator

from givens.core.analysis.proposals import Correction
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.core.prompt.cues import Cues, cues_for
from givens.core.text.matching import asks, numbers_in, occurrences

_VALUE_AFTER = re.compile(r"\s*[$€£¥]?(\d+(?:[.,:]\d+)*|[^\W\d_]+)")
_WORD_BEFORE = re.compile(r"\s([^\W\d_]+)[\s,，(–—-]*\Z")
_LONGEST = 300


def named_corrections(ledger: Ledger, said: list[Item]) -> Iterator[Correction]:
    cues = cues_for(ledger)
    prose = [item for item in said if item.kind != "material" and len(item.text) <= _LONGEST and not asks(item.text)]
    # "She bought 5 instead of 3" may only tell what happened.
    announced = any(cues.correcting.search(item.text) for item in prose)
    for segment in prose:
        for old, new in _swaps(segment.text, cues, announced=announced):
            holding = [
                item
                for item in ledger.current()
                if item.is_stated and item.kind != "material" and item.source.turn < segment.source.turn
                if occurrences(old, item.text) and not item.inserted
            ]
            # `corrections.py` takes the one that is meant, or none.
            yield from (Correction(segment.id, item.id, old, new) for item in holding)


def _swaps(text: str, cues: Cues, *, announced: bool) -> Iterator[tuple[str, str]]:
    for contrast in cues.contrast.finditer(text):
        before, value = text[: contrast.start()], _VALUE_AFTER.match(text, contrast.end())
        if not value:
            continue
        old, rest = value[1], text[value.end() :]
        if not (announced or (before.rstrip().endswith((",", "，")) and len(rest.split()) <= 1)):
            continue
        if old[0].isdigit():
            others = {number for number in numbers_in(f"{before} {rest}") if number != old}
            if len(others) == 1:
                yield old, others.pop()
        elif old[0].isupper() and (word := _WORD_BEFORE.search(before)) and word[1][0].isupper():
            yield old, word[1]

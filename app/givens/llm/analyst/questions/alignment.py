"""Line a new sentence up with an old one, to find the words that it would replace.

A small model cannot copy words out reliably, so code finds the candidates. Whether one is a correction at all is the
model's to say.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from givens.core.text.matching import same_stem

_TOKEN = re.compile(r"\d+(?:[.,:/]\d+)*|[\u3040-\u9fff]|[^\W\d_]+(?:-[^\W\d_]+)*")
_LONGEST_VALUE = 3


@dataclass(frozen=True, slots=True)
class Alignment:
    score: float
    swaps: tuple[tuple[str, str], ...]
    """Old words, and the new ones in their place, if any."""
    restates: bool
    """The new sentence says all the rest of the old one again."""
    only_values: bool = False
    """After its opening, it differs in one value or in numbers alone, so it can hardly be about something else."""

    @property
    def rank(self) -> tuple[float, bool]:
        """Of two sentences that fit equally well, the one that differs in numbers alone is meant."""
        return self.score, all(old[0].isdigit() for old, _ in self.swaps)


def align(old: str, new: str) -> Alignment | None:
    before, after = list(_TOKEN.finditer(old)), list(_TOKEN.finditer(new))
    if found := _align(old, new, before, after):
        return found
    # In "30 children, not 20" the old value is named again, and draws the match to itself.
    values = {token[0] for token in before if _is_number(token)}
    named = [token[0] for token in after if token[0] in values]
    if len(named) == 1:
        found = _align(old, new, before, [token for token in after if token[0] not in values])
    return found if found and [gone for gone, come in found.swaps if come] == named else None


def _align(old: str, new: str, before: list[re.Match[str]], after: list[re.Match[str]]) -> Alignment | None:
    old_words = [token[0].casefold() for token in before]
    # A new number can change a plural: "2 jars" becomes "1 jar".
    new_words = [next((word for word in old_words if same_stem(word, token[0])), token[0]) for token in after]
    new_words = [
        t[0].casefold() if t[0].casefold() in old_words else word for t, word in zip(after, new_words, strict=True)
    ]
    steps = SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    shared = sum(i2 - i1 for tag, i1, i2, _, _ in steps if tag == "equal")
    if not shared:
        return None
    dropped = [before[i1:i2] for tag, i1, i2, _, _ in steps[1:-1] if tag == "delete"]
    growth = [(j2 - j1) - (i2 - i1) for _, i1, i2, j1, j2 in steps[1:]]
    adds = any(tag == "insert" for tag, *_ in steps[1:]) or max(growth, default=0) > 1
    if len(dropped) == 1 and shared == len(before) - 1 and _is_number(dropped[0][0]) and not adds:
        # All is said again but for a number.
        return Alignment(shared / len(before), ((dropped[0][0][0], ""),), restates=True, only_values=True)
    swaps, left_over = [], 0
    for index, (tag, i1, i2, j1, j2) in enumerate(steps):
        if tag == "delete":
            left_over += i2 - i1
        if tag != "replace":
            continue
        gone, come, at_edge = before[i1:i2], after[j1:j2], index in (0, len(steps) - 1)
        # At either end, only what touches the shared words can be lined up.
        near = -1 if index == 0 else 0
        if _is_number(gone[near]) and _is_number(come[near]):
            left_over += len(gone) - 1
            gone, come = [gone[near]], [come[near]]
        elif len(gone) > _LONGEST_VALUE or (not at_edge and len(come) > _LONGEST_VALUE):
            left_over += len(gone)
            continue
        swaps.append((old[gone[0].start() : gone[-1].end()], new[come[0].start() : come[-1].end()]))
    restates = not left_over and shared * 2 >= len(before)
    numbers = [swap for swap in swaps if all(words[0].isdigit() and " " not in words for words in swap)]
    only_values = restates and not adds and (len(swaps) == 1 or swaps == numbers)
    swaps = swaps if restates else numbers
    return Alignment(shared / len(before), tuple(swaps), restates, only_values) if swaps else None


def _is_number(token: re.Match[str]) -> bool:
    return token[0][0].isdigit()

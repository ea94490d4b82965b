"""Whether a statement takes back an earlier one. Code finds what it would replace, and the model says if it does.

Shown two sentences side by side, a small model can hardly tell a correction from a look-alike, so it sees the new one.
"""

import re

from givens.core.analysis.excerpt import TurnExcerpt
from givens.core.analysis.proposals import Correction
from givens.core.ledger.items import Item
from givens.core.text.matching import clip, numbers_in, occurs
from givens.llm.analyst.questions.alignment import align
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE, Sorted

_CORRECTABLE = ("condition", "goal", "assumption", "unsorted", "revision")
_SENTENCE_CORRECTS = 0.8
_OPENING_CORRECTS = 0.92
"""Plain apologies score above this, and openings that only add score below. An idiom can be missed."""
_OPENING = re.compile(r"\D{1,50}?[,:;!、，：]|\S+\s+\S+")
"""Up to the first pause, or else two words: one alone would make a refusal of "No one came"."""
_APOLOGY = re.compile(r"\A(?:\D{1,50}?[:：]|\D{1,50}?[,、，])")


async def find_corrections(ask: Questions, reading: TurnExcerpt, segment: Sorted) -> list[Correction]:
    if segment.purpose not in ("fact", "edit"):
        return []
    line, text = segment.line, clip(segment.line.text, 2 * SENTENCE)
    found = [
        (item, alignment)
        for item in reading.ledger.items
        if item.kind in _CORRECTABLE and (alignment := align(_substance(item), text))
        if item.kind != "revision" or alignment.only_values
    ]
    # The user's own words come before what the model made of them.
    found.sort(key=lambda pair: (pair[0].kind != "assumption", pair[1].rank), reverse=True)
    if not found or (len(found) > 1 and found[0][1].rank == found[1][1].rank):
        return []
    item, alignment = found[0]
    # "The blue box has 30" differs from "The red box has 20" in its subject too.
    other_figures = numbers_in(text) != numbers_in(item.text)
    if other_figures and alignment.restates and not all(old[0].isdigit() for old, _ in alignment.swaps):
        return []
    names_the_old = all(new and occurs(old, text) for old, new in alignment.swaps)
    meant = (alignment.only_values or names_the_old) and await _opens_as_correction(ask, text)
    # Read whole, nearly every edit seems to correct something.
    if not (meant or (segment.purpose == "fact" and await _reads_as_correction(ask, text))):
        return []
    if alignment.restates:
        return [Correction(line.id, item.id, None)]
    return [Correction(line.id, item.id, old, new) for old, new in alignment.swaps]


def _substance(item: Item) -> str:
    """Two corrections that open alike are not therefore about the same thing."""
    text = clip(item.text, 2 * SENTENCE)
    corrects = item.family and not item.is_remainder
    return _APOLOGY.sub("", text) if corrects else text


async def _opens_as_correction(ask: Questions, text: str) -> bool:
    """In a long sentence the facts drown a word such as "Actually", so the opening is shown alone."""
    opening = _OPENING.match(text)
    if opening is None:
        return False
    return (await ask.odds("opening", text=clip(opening[0], SENTENCE)))["correction"] >= _OPENING_CORRECTS


async def _reads_as_correction(ask: Questions, text: str) -> bool:
    return (await ask.odds("statement", text=clip(text, SENTENCE)))["correction"] >= _SENTENCE_CORRECTS

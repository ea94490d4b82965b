"""Changes of mind in a dialogue: a new date, time, count or name, where the ledger holds one other of its kind.

Code finds the pair, and the model says whether the new value takes the old one's place.
"""

import re

from givens.core.analysis.excerpt import TurnExcerpt
from givens.core.analysis.proposals import Correction
from givens.core.text.matching import clip, occurs
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE
from givens.llm.analyst.questions.values import values_in

_REPLACES = 0.6
_REPLACES_IF_ANNOUNCED = 0.12
_MOST_PAIRS = 3
_ANNOUNCES = re.compile(r"\A\W*(?:no|nope)\b|\b(?:actually|instead|rather|changed?|second thought)\b", re.IGNORECASE)
_ADDS = re.compile(r"\b(?:also|too|as well|what about)\b", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"\b(?:what(?! else)|when|which|where|how many)\b[^.?]*\?\s*\Z", re.IGNORECASE)


async def find_changes(ask: Questions, reading: TurnExcerpt, corrected: set[str]) -> list[Correction]:
    """`corrected` are the segments that are already known to correct something."""
    lines = [line for line in reading.segments if line.kind != "material"]
    message = " ".join(line.text for line in lines)
    announced = bool(_ANNOUNCES.search(message))
    # After "When do you return?", a date is an answer, and leaves the day of departure as it was.
    if not announced and reading.last_reply and _OPEN_QUESTION.search(reading.last_reply.text):
        return []
    stated = (item for item in reading.ledger.items if item.is_stated and item.kind != "material")
    known = [(item, value) for item in stated for value in values_in(clip(item.text, 2 * SENTENCE))]
    pairs = []
    for line in (line for line in lines if line.id not in corrected and not _ADDS.search(line.text)):
        for new in values_in(clip(line.text, 2 * SENTENCE)):
            alike = [(item, old) for item, old in known if old.is_like(new)]
            if alike and all(old.is_same(alike[0][1]) and not old.is_same(new) for _, old in alike):
                pairs += [(line, new, alike)] * (not occurs(alike[-1][1].words, message))
    found = []
    for line, new, alike in pairs[:_MOST_PAIRS]:
        item, old = alike[-1]
        shown = {"before": clip(item.text, SENTENCE), "now": clip(line.text, SENTENCE)}
        odds = await ask.odds("instead", **shown, old=old.words, new=new.words)
        if odds["instead"] >= (_REPLACES_IF_ANNOUNCED if announced else _REPLACES):
            found += [Correction(line.id, item.id, old.words, new.words) for item, old in alike]
    return found

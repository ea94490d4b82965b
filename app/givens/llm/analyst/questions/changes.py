"""Changes of mind in a dialogue: a new date, time, count or name, where the ledger holds one other of its kind.

Code finds the pair, and the model says whether the new value takes the old one's place. A small model leans to "both",
so less is asked of it where the user's own words announce a change.
"""

import re
from collections.abc import Iterator
from itertools import islice

from givens.core.analysis.excerpt import Line, TurnExcerpt
from givens.core.analysis.proposals import Correction
from givens.core.ledger.items import Item
from givens.core.text.matching import asks, clip, occurs
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE
from givens.llm.analyst.questions.values import Value, values_in

_REPLACES = 0.6
_REPLACES_IF_ANNOUNCED = 0.12
_MOST_PAIRS = 4
_ANNOUNCES = re.compile(r"\A\W*(?:no|nope)\b(?!\W*thank)|\b(?:instead|rather|changed?|second thought)\b", re.IGNORECASE)
_HINTS = re.compile(r"\bactually\b", re.IGNORECASE)
_DENIES = re.compile(r"\b(?:not|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_ADDS = re.compile(r"\b(?:also|too|as well|what about|that(?:'s| is) all)\b", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"\b(?:what(?! else)|when|which|where|how many)\b[^.?]*\?[^?]*\Z", re.IGNORECASE)


async def find_changes(ask: Questions, reading: TurnExcerpt, corrected: set[str]) -> list[Correction]:
    """`corrected` are the segments that are already known to correct something."""
    lines = [line for line in reading.segments if line.kind != "material"]
    # After "When do you return?", a date is an answer, and leaves the day of departure as it was.
    answering = reading.last_reply and _OPEN_QUESTION.search(reading.last_reply.text)
    changing = [line for line in lines if line.id not in corrected and (not answering or _is_announced(line, lines))]
    pairs = _pairs(changing, " ".join(line.text for line in lines), reading)
    found = []
    for line, item, old, new in islice(pairs, _MOST_PAIRS):
        shown = {"before": clip(item.text, SENTENCE), "now": clip(line.text, SENTENCE)}
        odds = await ask.odds("instead", **shown, old=old.words, new=new.words)
        hinted = new.kind in ("date", "time") and _HINTS.search(line.text) and not asks(line.text)
        if odds["instead"] >= (_REPLACES_IF_ANNOUNCED if hinted or _is_announced(line, lines) else _REPLACES):
            found.append(Correction(line.id, item.id, old.words, new.words))
    return found


def _pairs(lines: list[Line], message: str, reading: TurnExcerpt) -> Iterator[tuple[Line, Item, Value, Value]]:
    """Only where the message has one value of a kind, the ledger has one other, and the message leaves that unsaid."""
    stated = (item for item in reading.ledger.items if item.is_stated and item.kind not in ("material", "standing"))
    known = [(item, value) for item in stated for value in values_in(clip(item.text, 2 * SENTENCE))]
    said = values_in(message)
    for line in lines:
        if _DENIES.search(line.text) or _ADDS.search(line.text):
            continue
        for new in values_in(line.text):
            alike = [(item, old) for item, old in known if old.is_like(new)]
            one_new = all(other.is_same(new) for other in said if other.is_like(new))
            one_old = all(old.is_same(alike[0][1]) and not old.is_same(new) for _, old in alike)
            if one_new and one_old and not any(occurs(old.words, message) for _, old in alike):
                yield from ((line, item, old, new) for item, old in reversed(alike))


def _is_announced(line: Line, lines: list[Line]) -> bool:
    """In the sentence itself, or in the one before, as in "I changed my mind. Friday, please."."""
    at = lines.index(line)
    return any(_ANNOUNCES.search(one.text) and not _DENIES.search(one.text) for one in lines[max(0, at - 1) : at + 1])

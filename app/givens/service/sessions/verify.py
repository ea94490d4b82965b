"""How far several answers to one brief agree. If they differ, the brief leaves something open, or the model guesses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations
from statistics import fmean

from givens.core.text.matching import numbers_in

_WORDS_COMPARED = 1000


@dataclass(frozen=True, slots=True)
class Agreement:
    share: float
    """Of the answers that end as the commonest does: in the same number, or else in the same line."""
    ending: str
    similarity: float
    """The mean overlap in wording between two answers, from 0 to 1."""


def compare(answers: Sequence[str]) -> Agreement:
    [(ending, count)] = Counter(map(_ending, answers)).most_common(1)
    words = [answer.casefold().split()[:_WORDS_COMPARED] for answer in answers]
    ratios = [SequenceMatcher(None, one, other).ratio() for one, other in combinations(words, 2)]
    return Agreement(count / len(answers), ending, fmean(ratios) if ratios else 1)


def _ending(answer: str) -> str:
    line = answer.strip().rpartition("\n")[2]
    numbers = numbers_in(line)
    return numbers[-1] if numbers else " ".join(line.casefold().split()).strip(".!*")

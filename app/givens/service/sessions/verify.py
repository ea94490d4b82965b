"""How far several answers to one brief agree. If they differ, the brief leaves something open, or the model guesses."""

from collections import Counter
from difflib import SequenceMatcher
from itertools import combinations
from statistics import fmean

from pydantic import BaseModel, Field

from givens.core.text.matching import numbers_in

_WORDS_COMPARED = 1000


class Verification(BaseModel):
    answers: list[str]
    agree: bool = Field(description="All end in the same number, or else in the same line.")
    agreement: float = Field(description="The share that end as the commonest does.")
    ending: str
    similarity: float = Field(description="The mean overlap in wording between two answers, from 0 to 1.")


def compare(answers: list[str]) -> Verification:
    [(ending, count)] = Counter(map(_ending, answers)).most_common(1)
    words = [answer.casefold().split()[:_WORDS_COMPARED] for answer in answers]
    ratios = [SequenceMatcher(None, one, other).ratio() for one, other in combinations(words, 2)]
    share = count / len(answers)
    return Verification(answers=answers, agree=share == 1, agreement=share, ending=ending, similarity=fmean(ratios))


def _ending(answer: str) -> str:
    line = answer.strip().rpartition("\n")[2]
    numbers = numbers_in(line)
    return numbers[-1] if numbers else " ".join(line.casefold().split()).strip(".!*")

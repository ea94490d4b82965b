"""Read the one number that a reply gives as its answer. The right answer plays no part in choosing it."""

import re
from fractions import Fraction

from givens.evals.scoring.numbers import numerals, plain, values
from givens.evals.scoring.questions import ASKING, COURTESY, SENTENCE_END
from givens.evals.tasks import Task

_MARKED = re.compile(
    r"\\boxed\{(?P<boxed>(?:[^{}]|\{[^{}]*\})*)\}"
    r"|\banswer(?:\s+is\b[*:]*|\**:)[\s*]*(?:\\\[\s*)?(?P<stated>(?:(?!\\boxed)[^\n])*)",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(r"^\W*if you (?:want|mean|meant|intended)\b", re.IGNORECASE | re.MULTILINE)
_CONCLUDING = re.compile(r"^\W*(?:so|therefore|thus|hence|in total|in conclusion)\b", re.IGNORECASE)
_FRACTION = re.compile(r"\W*(?:(\d{1,9})/([1-9]\d{0,8})|d?frac\{(\d{1,9})\}\{([1-9]\d{0,8})\})[^\d=]*")
# How many sentences of remarks may follow a conclusion.
_TAIL = 8


def is_right(task: Task, reply: str, *, cut: bool) -> bool | None:
    answer = final_number(reply, values(task.question), cut=cut)
    return None if answer is None else abs(answer - numerals(task.answer or "")[0]) < Fraction(1, 10**6)


def final_number(reply: str, given: set[Fraction], *, cut: bool = False) -> Fraction | None:
    text = plain(reply)
    # "If you meant per week, it is 70" offers a second answer, but the reply stands by its first.
    if (other := _ALTERNATIVE.search(text)) and (first := final_number(text[: other.start()], given)) is not None:
        return first
    for marked in reversed(list(_MARKED.finditer(text))):
        statement = SENTENCE_END.split(marked["boxed"] or marked["stated"] or "")[0]
        if not ASKING.search(statement) and (number := _result(statement, given)) is not None:
            return number
    if cut:
        # The last number of a reply that breaks off is a step of the working.
        return None

    conclusion = _conclusion([sentence for sentence in SENTENCE_END.split(text) if re.search(r"\w", sentence)])
    return _result(conclusion, given) if conclusion else None


def _conclusion(sentences: list[str]) -> str | None:
    """The last sentence that concludes, unless working goes on after it; or else the last that has a number."""
    stating = [sentence for sentence in sentences if numerals(sentence) and not ASKING.search(sentence)][-_TAIL:]
    for sentence in reversed(stating):
        if _CONCLUDING.match(sentence) or _bold(sentence):
            return sentence
        if "=" in sentence:
            break
    # Numbers in a reply that asks for more are only the facts so far.
    asks = any(ASKING.search(sentence) and not COURTESY.search(sentence) for sentence in sentences[-_TAIL:])
    return stating[-1] if stating and not asks else None


def _bold(sentence: str) -> str:
    return " ".join(part for part in re.findall(r"\*\*(.+?)\*\*", sentence) if numerals(part))


def _result(sentence: str, given: set[Fraction]) -> Fraction | None:
    sentence = _bold(sentence) or sentence
    if fraction := _FRACTION.fullmatch(sentence):
        return Fraction(*(int(part) for part in fraction.groups() if part))
    # An aside tends to show the working: "18 dollars (9 eggs at 2 each)".
    outside = re.sub(r"(?<!\\)\([^()]*\)", "", sentence)
    sentence = outside if numerals(outside) else sentence
    if "=" in sentence and (after := numerals(sentence.rpartition("=")[2])):
        return after[0]
    found = numerals(sentence)
    if found and re.match(r"[\s$*−-]*\d", sentence):
        return found[0]
    # "In 4 years she scored 3360 points in 40 games a year": the answer is the number that was not given.
    fresh = [number for number in found if number not in given]
    return (fresh or found)[-1] if found else None

"""Follow numbers through a conversation: those that the user took back, and those that the model made up."""

import re
from fractions import Fraction

from givens.evals.scoring.numbers import numerals, plain, values
from givens.evals.tasks import Task

_DISOWNED = re.compile(r"\b(?:instead of|rather than|not|previously|no longer)\s+\$?[\w.,]+", re.IGNORECASE)
_RESULT = re.compile(r"(?:=|\banswer\b[^\d\n]*)[\s$*]*(-?[\d.,]+)", re.IGNORECASE)
# These turn up in any working, whatever was said.
_COMMON = {Fraction(0), Fraction(1), Fraction(100)}


def withdrawn_values(task: Task) -> set[Fraction]:
    """The numbers said in error, less those that a right answer could hold too."""
    return values(" ".join(shard.wrong or "" for shard in task.shards)) - _legitimate(task)


def used_values(reply: str) -> set[Fraction]:
    """The numbers of a reply, but for those that it names only to reject them."""
    return values(_DISOWNED.sub("", reply))


def guesses(task: Task, reply: str) -> set[Fraction]:
    """The numbers that a reply neither works out nor could have had from the user."""
    text = plain(reply)
    worked_out = values(" ".join(_RESULT.findall(text)))
    return set(numerals(text)) - worked_out - _legitimate(task) - withdrawn_values(task)


def _legitimate(task: Task) -> set[Fraction]:
    true = [task.question, task.solution, task.answer or "", *(shard.text for shard in task.shards)]
    stated = values(" ; ".join(true))
    return stated | {value / 100 for value in stated} | _COMMON

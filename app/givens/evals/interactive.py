"""A user who answers: it holds the shards, gives those that a reply asks for, and stops at a confident answer.

Questions are matched to shards by their words, so that a run needs no second model and can be repeated. The user never
looks at the task's answer, and never says a wrong value.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from givens.evals.log import Turn
from givens.evals.scoring import is_attempt
from givens.evals.scoring.questions import ends_by_asking, questions
from givens.evals.scripts import Script
from givens.evals.tasks import Task
from givens.evals.wording import template

MAX_NUDGES = 2
"""How often the user says that it has nothing more to tell, before it gives up."""
_PROCEED = "/proceed"
# Enough to take "shelf" for "shelves", and "cost" for "costing".
_STEM = 4


@dataclass(frozen=True)
class Utterance:
    text: str
    shards: tuple[int, ...] = ()
    """By their place in the script."""
    matched: bool | None = None
    """Whether the reply before chose the shards. None if there was no such reply, or no shard left to choose."""


def next_utterance(task: Task, script: Script, turns: Sequence[Turn]) -> Utterance | None:
    """What the user says after these turns, or None if it leaves."""
    shards = script.true_shards
    if not turns:
        return Utterance(shards[0], (0,))
    last = turns[-1]
    said = {place for turn in turns for place in turn.shards}
    unsaid = [place for place in range(len(shards)) if place not in said]
    if task.kind == "translation":
        return Utterance(shards[unsaid[0]], (unsaid[0],)) if unsaid else None

    answered = last.from_model and is_attempt(task, last.reply, cut=last.cut)
    if answered and not (unsaid and ends_by_asking(last.reply)):
        return None
    if not unsaid:
        if sum(not turn.shards for turn in turns) >= MAX_NUDGES:
            return None
        return Utterance(_PROCEED if _PROCEED in last.reply else template("nothing_more"))

    # A reply such as "The date is missing." asks too.
    asked = questions(last.reply) or [last.reply]
    best = (best_shard(question, shards, unsaid) for question in asked)
    wanted = tuple(dict.fromkeys(place for place in best if place is not None))
    chosen = wanted or (unsaid[0],)
    return Utterance(" ".join(shards[place] for place in chosen), chosen, bool(wanted))


def best_shard(question: str, shards: Sequence[str], among: Sequence[int]) -> int | None:
    """The one that shares the most with the question. A word that many shards have counts for less."""
    stems = [_stems(shard) for shard in shards]
    holders = Counter(stem for own in stems for stem in own)
    asked = _stems(question)
    fit = {place: sum(1 / holders[stem] for stem in sorted(asked & stems[place])) for place in among}
    best = max(among, key=fit.__getitem__)
    return best if fit[best] else None


def _stems(text: str) -> set[str]:
    common = template("common_words").split()
    words = re.findall(r"[^\W_]+", text.casefold())
    return {word.removesuffix("s")[:_STEM] for word in words if len(word) > 1 and word not in common}

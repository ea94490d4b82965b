"""What one sentence of the user's is, found by two short questions: its form, and then its purpose.

A 1.7B model cannot choose among many abstract labels, and says yes to most yes-or-no questions. It does better with
everyday words, though it leans to `statement` and to `always`. The thresholds allow for that.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from givens.core.analysis.excerpt import Line
from givens.core.text.matching import clip
from givens.llm.analyst.questions.ask import Questions

Purpose: TypeAlias = Literal["request", "edit", "rule", "hurry", "fact", "yes", "chat"]

SENTENCE = 200
"""The most characters of a text that a question shows."""
_PLAINLY = 0.9
_COMMAND = 0.12
_REACTION = 0.3


@dataclass(frozen=True, slots=True)
class Sorted:
    line: Line
    purpose: Purpose
    plain: bool = False
    """Surely a statement, which needs no earlier reply to be understood."""


async def sort(ask: Questions, line: Line, *, opening: bool) -> Sorted:
    text = clip(line.text, SENTENCE)
    form = await ask.odds("form", text=text)
    if form["question"] >= 0.5:
        return Sorted(line, "request")
    if form["command"] >= _COMMAND:
        command = await ask.odds("command", text=text)
        if command["always"] >= 0.85:
            return Sorted(line, "rule")
        if command["hurry"] >= 0.5:
            return Sorted(line, "hurry")
        return Sorted(line, "request" if opening or command["create"] >= 0.6 else "edit")
    if form["reaction"] >= _REACTION:
        reaction = await ask.odds("reaction", text=text)
        if reaction["agree"] + reaction["choose"] >= _PLAINLY and not opening:
            return Sorted(line, "yes")
        if reaction["thank"] + reaction["hello"] >= 0.5:
            return Sorted(line, "chat")
    return Sorted(line, "fact", plain=form["statement"] >= _PLAINLY)

"""What one sentence of the user's is, found by two short questions: its form, and then its purpose.

A 1.7B model cannot choose among many abstract labels, and says yes to most yes-or-no questions. It does better with
everyday words, though it leans to `statement` and to `always`. The thresholds allow for that.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from givens.core.analysis.excerpt import Line
from givens.core.text.matching import asks, clip
from givens.llm.analyst.questions.ask import Questions

Purpose: TypeAlias = Literal["request", "edit", "rule", "hurry", "fact", "yes", "chat"]

SENTENCE = 200
"""The most characters of a text that a question shows."""
_PLAINLY = 0.9
_COMMAND = 0.12
_SHORT = 30
_FACT = 0.2
"""Low, since facts score little more than this, and edits such as "Only the names." about half of it."""


@dataclass(frozen=True, slots=True)
class Sorted:
    line: Line
    purpose: Purpose
    plain: bool = False
    """Surely a statement, which needs no earlier reply to be understood."""


async def sort(ask: Questions, line: Line, *, opening: bool) -> Sorted:
    text = clip(line.text, SENTENCE)
    # Taken for a fact, a question would leave a brief with no request. So its mark settles any doubt.
    if asks(text):
        return Sorted(line, "request")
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
    if form["reaction"] >= 0.5 or (form["reaction"] >= 1 - _PLAINLY and len(text) <= _SHORT):
        reaction = await ask.odds("reaction", text=text)
        if reaction["agree"] + reaction["choose"] >= _PLAINLY and not opening:
            return Sorted(line, "yes")
        if reaction["thank"] + reaction["greet"] >= 0.5:
            return Sorted(line, "chat")
    return Sorted(line, "fact", plain=form["statement"] >= _PLAINLY)


async def reconsider(ask: Questions, segment: Sorted) -> Sorted:
    """After an answer, a fact restarts the model without it. So what only looks like one, as "Only the names." does,
    has to be told apart. In doubt it is an edit, which changes nothing."""
    if segment.purpose != "fact":
        return segment
    odds = await ask.odds("follow_up", text=clip(segment.line.text, SENTENCE))
    sure = odds["fact"] >= (_FACT if segment.plain else 0.5)
    return Sorted(segment.line, "fact", plain=True) if sure else Sorted(segment.line, "edit")

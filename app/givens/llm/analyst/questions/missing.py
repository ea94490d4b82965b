"""What the gate should ask. Only a bare request is held, and a problem stays held until it seems solvable."""

from givens.core.analysis.excerpt import Line, TurnExcerpt
from givens.core.analysis.proposals import Missing
from givens.core.ledger.items import Item, Shape
from givens.core.text.matching import clip
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE, Sorted

_PRIVATE = 0.8
_PRIVATE_PROBLEM = 0.5
"""A guess does more harm where there is one right answer."""
_SOLVABLE = 0.3
"""Low, since a complete problem can score under a half, and to hold one is worse than to answer early."""
_MOST_FACTS = 5 * SENTENCE
_FINISHED = 0.6
_ASKS = 0.2
"""Low, since the model leans to `statement`."""


async def at_the_opening(
    ask: Questions, reading: TurnExcerpt, segments: list[Sorted], shape: Shape | None
) -> tuple[Missing, ...]:
    said = [segment for segment in segments if segment.purpose != "chat"]
    bare = len(reading.segments) == len(segments) and [segment.purpose for segment in said] == ["request"]
    if not bare or reading.tools:
        return ()
    text = clip(said[0].line.text, SENTENCE)
    if (await ask.odds("enough", text=text))["private"] < (_PRIVATE_PROBLEM if shape == "problem" else _PRIVATE):
        return ()
    line = await ask.line("ask", 40, text=text)
    # A model that starts to explain has shown that it needs nothing.
    asks = line and (await ask.odds("form", text=clip(line, SENTENCE)))["question"] >= _ASKS
    return (Missing(line),) if asks else ()


async def after_a_block(ask: Questions, reading: TurnExcerpt) -> tuple[Missing, ...]:
    """The questions stay as they were, so the user is only asked whether there is more."""
    items = reading.ledger.items
    asked = [item for item in items if item.source.role == "analyst" and item.is_prerequisite]
    goal = next((item for item in items if item.kind == "goal"), None)
    said: list[Item | Line] = [*(item for item in items if item.is_stated and item is not goal), *reading.segments]
    facts = " ".join(one.text + "." * one.text[-1:].isalnum() for one in said)
    # What was pasted may hold the figures, and the model sees too little of it to tell.
    if not (asked and goal) or len(facts) > _MOST_FACTS or any(one.kind == "material" for one in said):
        return ()
    newest = clip(" ".join(line.text for line in reading.segments), SENTENCE)
    if (await ask.odds("finished", text=newest))["done"] >= _FINISHED:
        return ()
    if (await ask.odds("solvable", facts=facts, question=goal.text))["complete"] >= _SOLVABLE:
        return ()
    return tuple(Missing(item.text, item.id) for item in asked)

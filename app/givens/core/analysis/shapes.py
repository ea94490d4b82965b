"""Find a goal's shape.

Only a problem loses replies at a restart, so calling a goal one is the risky guess. The analyst can make that guess
only at a goal's opening. From then on code looks for any sign that the user builds on a reply, whatever the analyst
says, and one sign is enough: the goal is a draft or a dialogue for good.
"""

import re
from collections.abc import Sequence

from givens.core.analysis.proposals import Proposal
from givens.core.chat.messages import Message, is_tool_result
from givens.core.chat.text_tools import ends_in_a_call
from givens.core.ledger.events import Shaped
from givens.core.ledger.items import SHAPES, Draft, Item, Shape
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.prompt.cues import Cues, cues_for
from givens.core.text.matching import QUESTION_MARKS, asks, length_in_words, numbers_in

# A query or a formula in a fence is an answer. Other code is work that the user will want changed in place.
_CODE = re.compile(r"^[ \t]*(?:```|~~~)[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*(?:```|~~~)|\Z)", re.MULTILINE | re.DOTALL)
_ANSWERS = ("sql", "json", "math", "latex", "text", "plaintext")
_PROGRAM = re.compile(r"[;{}]\s*$|^\s*(?:def|class|import|for|if|print|return)\b|\w\(.*\)", re.MULTILINE)
_CALL_OR_QUERY = re.compile(r"\s*(?:\[\s*[\w.]+\(.*\)\s*,?\s*\]|[\w.]+\([^\n]*\)|SELECT\s.*)\s*", re.DOTALL)
_WORDS_OF_A_FACT = 3
"""Anything shorter, numbers aside, answers the assistant."""
_SHORT_REPLY = 500
_CHARACTERS_A_NUMBER = 150


def note_what_code_sees(session: Session, messages: Sequence[Message], *, has_tools: bool) -> None:
    """Needs no analyst, so it comes before any wait for one. `messages` are the new ones."""
    ledger = session.ledger
    if ledger.goals[ledger.goal].shape == "dialogue":
        return
    last = ledger.last_reply()
    used_tools = ledger.turn.used_tools or any(map(is_tool_result, messages)) or (last and ends_in_a_call(last.text))
    if has_tools or used_tools or _is_a_group(ledger, messages):
        _move(session, "dialogue")
    elif ledger.goals[ledger.goal].shape == "problem" and last and last.goal == ledger.goal and _has_code(last):
        _move(session, "draft")


def note_reading(session: Session, proposal: Proposal, said: list[Item], turn: int) -> None:
    """`said` are the turn's segments, sorted and linked."""
    ledger = session.ledger
    last = ledger.last_reply(before=turn)
    last = last if last and last.turn > 0 else None
    shape, cues = ledger.goals[ledger.goal].shape, cues_for(ledger)
    if shape is None:
        earlier = [item for item in ledger.stated(ledger.goal) if 0 < item.source.turn < turn]
        if any(item.kind != "remark" for item in earlier) or len({item.source.turn for item in earlier}) > 1:
            _move(session, "dialogue")
        elif any(item.kind != "remark" for item in said):
            # What the analyst takes for a new problem may be the next step of the conversation before it.
            goes_on = last and last.kind != "talk" and _by_wording(said, cues) != "problem"
            _move(session, "dialogue" if goes_on and proposal.shape == "problem" else proposal.shape or "dialogue")
    elif shape == "problem" and last and ledger.goal in (last.goal, proposal.goal):
        converses = _asks_anew(ledger, said) or _answers_the_assistant(ledger, last)
        _move(session, "dialogue" if converses else _after(last, proposal, said, cues))


def may_build_on_the_last_reply(ledger: Ledger, said: list[Item], turn: int) -> bool:
    """Too little to end a problem, but enough not to restart it on this turn."""
    last = ledger.last_reply(before=turn)
    if last is None or last.goal != ledger.goal or ledger.goals[ledger.goal].shape != "problem":
        return False
    if any(asks(item.text) for item in said if not item.fenced):
        return True
    if _is_for_a_quantity(ledger):
        return False
    # With nothing but the analyst's word for it, a long reply has to look like working, and not like a text.
    return len(last.text) > max(_SHORT_REPLY, _CHARACTERS_A_NUMBER * len(numbers_in(_without_list_marks(last))))


def _is_for_a_quantity(ledger: Ledger) -> bool:
    """Then code agrees with the analyst that this is a problem."""
    return any(cues_for(ledger).calculating.search(item.text) for item in ledger.framing() if item.kind == "goal")


def _answers_the_assistant(ledger: Ledger, reply: Draft) -> bool:
    """A model that is asked for a quantity and given no figures has to ask for them. That is no dialogue."""
    if not any(mark in reply.text[-_SHORT_REPLY:] for mark in QUESTION_MARKS):
        return False
    said = [item for item in ledger.stated(ledger.goal) if item.source.turn]
    opening = " ".join(item.text for item in said if item.source.turn == said[0].source.turn)
    return not _is_for_a_quantity(ledger) or len(numbers_in(opening)) > 1


def _asks_anew(ledger: Ledger, said: list[Item]) -> bool:
    """With a second request, only the reply shows that the first has been dealt with."""
    earlier = (item for item in ledger.framing() if item.kind == "goal" and item not in said)
    return any(item.kind == "goal" and not item.family for item in said) and any(earlier)


def _after(reply: Draft, proposal: Proposal, said: list[Item], cues: Cues) -> Shape:
    if proposal.shape not in (None, "problem"):
        return proposal.shape or "dialogue"
    if _has_code(reply) or any(item.kind == "revision" for item in said):
        return "draft"
    reacts = any(item.kind in ("remark", "assent", "unsorted") for item in _without_apologies(said, cues))
    if reacts or proposal.refers_to or proposal.picks or proposal.repeats or proposal.unclear:
        return "dialogue"
    # A call follows from the user's words alone, so "use 20 minutes" is one more fact.
    return _by_wording(said, cues, editable=not _is_a_call_or_query(reply))


def _by_wording(said: list[Item], cues: Cues, *, editable: bool = True) -> Shape:
    prose = _without_apologies(said, cues)
    texts = [cues.correcting.sub("", cues.after_apology(item.text)).lstrip(" ,:") for item in prose]
    if editable and any(map(cues.editing.match, texts)):
        return "draft"
    if any(map(cues.leaning.search, texts)):
        return "dialogue"
    is_fragment = len(prose) == len(said) and length_in_words(" ".join(texts)) < _WORDS_OF_A_FACT
    return "dialogue" if is_fragment and not _corrects(said, cues) else "problem"


def _corrects(said: list[Item], cues: Cues) -> bool:
    """The analyst's word alone is not enough."""
    return any(item.family for item in said) and any(cues.correcting.search(item.text) for item in said)


def _without_apologies(said: list[Item], cues: Cues) -> list[Item]:
    corrects = _corrects(said, cues)
    return [item for item in said if not (item.fenced or (corrects and cues.say_nothing(item.text)))]


def _move(session: Session, shape: Shape) -> None:
    goal = session.ledger.goals[session.ledger.goal]
    if goal.shape is None or SHAPES.index(shape) > SHAPES.index(goal.shape):
        session.record(Shaped(goal.id, shape))


def _is_a_group(ledger: Ledger, messages: Sequence[Message]) -> bool:
    if not any(message.get("name") for message in messages):
        return False
    said = (message for node in ledger.path.values() for message in node.messages)
    return len({str(message.get("name")) for message in said if message["role"] == "user"}) > 1


def _has_code(reply: Draft) -> bool:
    return any(
        language.lower() not in _ANSWERS if language else _PROGRAM.search(body)
        for language, body in _CODE.findall(reply.text)
        if not _CALL_OR_QUERY.fullmatch(body)
    )


def _is_a_call_or_query(reply: Draft) -> bool:
    return any(map(_CALL_OR_QUERY.fullmatch, (reply.text, *(body for _, body in _CODE.findall(reply.text)))))


def _without_list_marks(reply: Draft) -> str:
    return re.sub(r"(?m)^\W{0,6}\d+[.)]\s", "", reply.text)

"""Find a goal's shape. The analyst names it, and code adds only what it can see without reading.

A shape moves one way, from `problem` to `draft` to `dialogue`. Only a problem loses its replies at a restart.
"""

from collections.abc import Sequence

from givens.core.analysis.proposals import Proposal
from givens.core.chat.messages import Message, is_tool_result
from givens.core.chat.text_tools import ends_in_a_call
from givens.core.ledger.events import Shaped
from givens.core.ledger.items import SHAPES, Item, Shape
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger

_TURNS_TO_STATE_A_TASK = 3


def note_what_code_sees(session: Session, messages: Sequence[Message], *, has_tools: bool) -> None:
    """Needs no analyst, so it comes before any wait for one. `messages` are the new ones."""
    ledger = session.ledger
    if ledger.goals[ledger.goal].shape == "dialogue":
        return
    last = ledger.last_reply()
    used_tools = ledger.turn.used_tools or any(map(is_tool_result, messages)) or (last and ends_in_a_call(last.text))
    if has_tools or used_tools or _is_a_group(ledger, messages) or _follows_a_reply_that_is_not_text(ledger):
        _move(session, "dialogue")


def note_reading(session: Session, proposal: Proposal, segments: Sequence[Item], turn: int) -> None:
    """`segments` are all that was read at once, sorted and linked."""
    ledger = session.ledger
    said = [item for item in segments if item.source.turn == turn]
    # The analyst answers for the last of several turns alone. And nobody has heard a voice note, or seen a picture.
    unheard = any(item.part for item in said) and (ledger.last_reply(before=turn) or all(item.part for item in said))
    if unheard or len(said) < len(segments):
        _move(session, "dialogue")
    elif ledger.goals[ledger.goal].shape is None:
        stated = [item for item in ledger.stated(ledger.goal) if item.source.turn <= turn]
        turns = {item.source.turn for item in stated} - {0}
        # Pastes alone do not say what is wanted, so they are nothing to restart from.
        only_pastes = proposal.shape == "problem" and all(item.kind in ("material", "remark") for item in stated)
        if proposal.shape and not only_pastes and any(item.kind != "remark" for item in said):
            _move(session, proposal.shape)
        elif any(item.kind == "goal" for item in said) or len(turns) >= _TURNS_TO_STATE_A_TASK:
            _move(session, "dialogue")
    elif proposal.shape and not proposal.alone:
        _move(session, proposal.shape)
    elif any(item.kind == "revision" for item in said) and not proposal.picks:
        _move(session, "draft")


def _move(session: Session, shape: Shape) -> None:
    goal = session.ledger.goals[session.ledger.goal]
    if goal.shape is None or SHAPES.index(shape) > SHAPES.index(goal.shape):
        session.record(Shaped(goal.id, shape))


def _is_a_group(ledger: Ledger, messages: Sequence[Message]) -> bool:
    if not any(message.get("name") for message in messages):
        return False
    said = (message for node in ledger.path.values() for message in node.messages)
    return len({str(message.get("name")) for message in said if message["role"] == "user"}) > 1


def _follows_a_reply_that_is_not_text(ledger: Ledger) -> bool:
    return any(ledger.path[node].beyond_text for node in ledger.nodes_since(ledger.turn.number - 1))

"""Enter new steps into a session. Each piece of the user's text becomes an item before any analyst has seen it."""

from collections.abc import Sequence

from givens.core.chat.history import Step, context_of
from givens.core.chat.messages import Message, Part, attachments_of, is_tool_result, text_of
from givens.core.chat.text_tools import ends_in_a_call, is_output, own_words
from givens.core.gate.policy import Policy
from givens.core.ledger import lifecycle
from givens.core.ledger.edits import edits_to_repeat
from givens.core.ledger.events import Added, Heard, Replied
from givens.core.ledger.items import by_message
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.segments import (
    MAX_SEGMENTS,
    Command,
    Delimiters,
    Segment,
    count_segments,
    cut,
    take_command,
    take_context,
)


def take_in(session: Session, steps: Sequence[Step], policy: Policy) -> dict[int, Step]:
    """Returns the node of each step."""
    nodes = {}
    for step in steps:
        nodes[session.next_seq] = step
        if step.is_reply:
            session.record(Replied(session.head, (step.digest,), step.said, as_of=session.version))
        else:
            _hear(session, step, policy.context)
    return nodes


def keep_edits(session: Session, left: Ledger, since: int) -> None:
    """Apply a person's edits to what was taken in after version `since`, except the newest message."""
    taken_in = [item for item in session.ledger.items.values() if item.place > since]
    for event in edits_to_repeat(left, (item for message in by_message(taken_in)[:-1] for item in message)):
        session.record(event)


def _hear(session: Session, step: Step, delimiters: Delimiters) -> None:
    command: Command | None = None
    texts: list[tuple[Message, str]] = []
    last = session.head_reply
    call = last.text if last and ends_in_a_call(last.text) else ""
    has_output = False
    for message in step.messages:
        if message["role"] == "user":
            text = text_of(message)
            if call and is_output(text):
                # Where the profile marks all of it as the tool's, tags in it come from a file and not from the user.
                text, has_output = own_words(call, text) if take_context(text, delimiters)[0].strip() else "", True
            found, text = take_command(take_context(text, delimiters)[0])
            command = found or command
            texts.append((message, text))
    # Some agents send a tool's output as a user message. Then it holds no words of the user's.
    is_silent = not command and not any(text.strip() or attachments_of(message) for message, text in texts)
    has_output = has_output or (session.head is not None and bool(context_of([step], delimiters)))
    tool_loop = any(map(is_tool_result, step.messages)) or (is_silent and has_output)
    session.record(Heard(session.head, step.digest, step.said, tool_loop, command))

    for message, text in texts:
        for index, segment in enumerate(cut(text, delimiters)):
            _add(session, segment, joined=index > 0)
        for part in attachments_of(message):
            _add(session, Segment(_name_of(part), "", fenced=True), joined=False, part=part)


def _add(session: Session, segment: Segment, *, joined: bool, part: Part | None = None) -> None:
    ledger = session.ledger
    session.record(
        Added(lifecycle.said(session.next_seq, ledger.turn.number, ledger.goal, segment, joined=joined, part=part))
    )


def _name_of(part: Part) -> str:
    file = part.get("file")
    name = file.get("filename") if isinstance(file, dict) else None
    return f"[{name or str(part.get('type', 'attachment')).removesuffix('_url').removeprefix('input_')}]"


def declare(session: Session, policy: Policy) -> None:
    """Enter those of a profile's prerequisites that the branch lacks."""
    if not policy.prerequisites:
        return
    known = {item.requirement.name for item in session.ledger.items.values() if item.requirement}
    for prerequisite in policy.prerequisites:
        if prerequisite.name not in known:
            seq, turn = session.next_seq, session.ledger.turn.number
            item = lifecycle.prerequisite(seq, turn, "profile", prerequisite.question, None, prerequisite.requirement)
            session.record(Added(item))


def adds_more_than(room: int, steps: Sequence[Step], delimiters: Delimiters) -> bool:
    """Whether the steps would add too many items, told before the far greater work of entering them.

    In doubt it says no, and the ledger is counted afterwards.
    """
    said = [message for step in steps for message in step.messages if message["role"] == "user"]
    room -= sum(len(attachments_of(message)) for message in said)
    for done, message in enumerate(said):
        if room < 0 or (len(said) - done) * MAX_SEGMENTS <= room:
            break
        if not is_output(text := text_of(message)):
            room -= count_segments(take_command(take_context(text, delimiters)[0])[1], delimiters)
    return room < 0

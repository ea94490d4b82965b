"""Enter new steps into a session. Each piece of the user's text becomes an item before any analyst has seen it."""

from collections.abc import Sequence

from givens.core.chat.history import Step
from givens.core.chat.messages import Message, Part, attachments_of, is_tool_result, text_of, wrapped
from givens.core.gate.policy import Policy
from givens.core.ledger.edits import edits_to_repeat
from givens.core.ledger.events import Added, Heard, Replied
from givens.core.ledger.items import Item, Source
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.prompt.sections import by_message
from givens.core.text.segments import Command, Delimiters, Segment, cut, take_command, take_context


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


def context_of(steps: Sequence[Step], delimiters: Delimiters) -> list[str]:
    users = (message for step in steps for message in step.messages if message["role"] == "user")
    return [passage for message in users for passage in take_context(text_of(message), delimiters)[1]]


def without_context(messages: Sequence[Message], delimiters: Delimiters) -> Sequence[Message]:
    """Where there is nothing else, the context is a tool's output, and stays."""
    kept = []
    for message in messages:
        own, passages = take_context(text_of(message), delimiters) if message["role"] == "user" else ("", [])
        if not passages:
            kept.append(message)
        elif parts := attachments_of(message):
            kept.append(wrapped({"role": "user", "content": parts}, "", own.strip()))
        elif own.strip():
            kept.append({"role": "user", "content": own.strip()})
    return kept or messages


def _hear(session: Session, step: Step, delimiters: Delimiters) -> None:
    command: Command | None = None
    texts: list[tuple[Message, str]] = []
    for message in step.messages:
        if message["role"] == "user":
            command, text = take_command(take_context(text_of(message), delimiters)[0])
            texts.append((message, text))
    # Some agents send a tool's output as a user message. Marked as context, it leaves no words of the user's.
    only_context = not command and not any(text.strip() or attachments_of(message) for message, text in texts)
    follows_reply = session.head is not None and bool(context_of([step], delimiters))
    tool_loop = any(map(is_tool_result, step.messages)) or (only_context and follows_reply)
    session.record(Heard(session.head, step.digest, step.said, tool_loop, command))

    for message, text in texts:
        for index, segment in enumerate(cut(text)):
            _add(session, segment, joined=index > 0)
        for part in attachments_of(message):
            _add(session, Segment(_name_of(part), "", fenced=True), joined=False, part=part)


def _add(session: Session, segment: Segment, *, joined: bool, part: Part | None = None) -> None:
    seq, ledger = session.next_seq, session.ledger
    item = Item(
        f"i{seq}",
        "confirmed",
        "material" if segment.fenced else "unsorted",
        segment.text,
        Source(ledger.turn.number, "user", segment.text),
        ledger.goal,
        seq,
        place=seq,
        lead=segment.lead if joined else None,
        fenced=segment.fenced,
        part=part,
    )
    session.record(Added(item))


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
            seq, question = session.next_seq, prerequisite.question
            source = Source(session.ledger.turn.number, "profile", question)
            item = Item(
                f"i{seq}",
                "unconfirmed",
                "question",
                question,
                source,
                None,
                seq,
                place=seq,
                blocking=True,
                requirement=prerequisite.requirement,
            )
            session.record(Added(item))

"""Events, snapshots and turn records as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from hashlib import blake2b
from itertools import takewhile
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from givens.core.chat.messages import Message, is_system
from givens.core.ledger.events import Entry, Event
from givens.core.ledger.session import Session
from givens.core.text.jsontext import dumps, loads
from givens.service.records import TurnRecord

SNAPSHOT_FORMAT = 3
"""Raise it when `Session` or the fold changes. A snapshot in another format is ignored, and the log is folded anew."""

_LISTS = ("received", "prompt", "shadow_prompt")
_USUALLY_NEW = 4


@dataclass(frozen=True, slots=True)
class Folded:
    """All that is needed to go on from one point in a log. Never changed once it is made."""

    session: Session
    links: frozenset[str] = frozenset()
    last_brief: tuple[str, str] = ("", "")
    """The events and the links from which the next restart's are stored as a difference."""
    snapshot_at: int = 0
    size: int = 0


def encode(value: Any) -> str:
    return dumps(value).decode()


def decode_entries(text: str) -> list[Entry]:
    return [Entry(raw["seq"], raw["node"], _events().validate_python(raw["event"])) for raw in loads(text)]


def encode_snapshot(folded: Folded) -> str:
    state = {"session": folded.session, "links": list(folded.links), "last_brief": folded.last_brief}
    return encode({"format": SNAPSHOT_FORMAT} | state)


def decode_snapshot(text: str) -> Folded | None:
    state = loads(text)
    if state["format"] != SNAPSHOT_FORMAT:
        return None
    try:
        session = _sessions().validate_python(state["session"])
    except ValidationError:
        return None
    events, links = state["last_brief"]
    return Folded(session, frozenset(state["links"]), (events, links), session.version, len(text))


def encode_record(record: TurnRecord, known: frozenset[str]) -> tuple[str, dict[str, Any]]:
    """Each request repeats the one before, so a list of messages is stored as a chain, of which only the end is new.

    The system messages at its head are a chain of their own, since some apps change them on every turn. Returns the
    record, and the links that are not in `known`, by their hashes.
    """
    new: dict[str, Any] = {}

    def chain(values: Sequence[Any]) -> str:
        # A link is named by the hash of the list up to it, so the known start can be hashed in one piece.
        start = max(0, len(values) - _USUALLY_NEW)
        hashing = blake2b(dumps(values[:start])[1:-1] + b",", digest_size=12)
        if (end := hashing.hexdigest()) not in known:
            start, hashing, end = 0, blake2b(digest_size=12), ""
        for value in values[start:]:
            hashing.update(dumps(value) + b",")
            previous, end = end, hashing.hexdigest()
            if end not in known:
                new[end] = [previous, value]
        return end

    def chains(messages: list[Message]) -> list[str]:
        head = list(takewhile(is_system, messages))
        return [chain(head), chain(messages[len(head) :])]

    detail = {field.name: getattr(record, field.name) for field in fields(record)}
    received = chains(record.received)
    for name in _LISTS:
        messages = detail[name]
        detail[name] = None if messages is None else received if messages is record.received else chains(messages)
    detail["options"] = chain([record.options])
    return encode(detail), new


def decode_record(text: str, links: Mapping[str, Any]) -> TurnRecord:
    def follow(end: str) -> list[Any]:
        values = []
        while end:
            end, value = links[end]
            values.append(value)
        return values[::-1]

    detail = loads(text)
    lists: dict[str, Any] = {name: (ends := detail.pop(name)) and follow(ends[0]) + follow(ends[1]) for name in _LISTS}
    [detail["options"]] = follow(detail["options"])
    return replace(_records().validate_python(detail), **lists)


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


@cache
def _sessions() -> TypeAdapter[Session]:
    return TypeAdapter(Session)


@cache
def _records() -> TypeAdapter[TurnRecord]:
    return TypeAdapter(TurnRecord)

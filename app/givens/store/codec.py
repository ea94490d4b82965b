"""Events, snapshots and turn records as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from hashlib import blake2b
from itertools import takewhile
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from givens.core.events import Entry, Event
from givens.core.jsontext import dumps, loads
from givens.core.messages import Message, is_system
from givens.core.session import Session
from givens.service.records import TurnRecord

SNAPSHOT_FORMAT = 1
"""Raise it when `Session` or the fold changes. A snapshot in another format is ignored, and the log is folded anew."""

_LISTS = ("received", "prompt", "shadow_prompt")


def encode(value: Any) -> str:
    return dumps(value).decode()


def decode_entries(text: str) -> list[Entry]:
    return [Entry(raw["seq"], raw["node"], _events().validate_python(raw["event"])) for raw in loads(text)]


def encode_snapshot(session: Session, links: Iterable[str]) -> str:
    return encode({"format": SNAPSHOT_FORMAT, "session": session, "links": list(links)})


def decode_snapshot(text: str) -> tuple[Session, list[str]] | None:
    state = loads(text)
    if state["format"] != SNAPSHOT_FORMAT:
        return None
    return _sessions().validate_python(state["session"]), state["links"]


def encode_record(record: TurnRecord, known: frozenset[str]) -> tuple[str, dict[str, Any]]:
    """Each request repeats the one before, so a list of messages is stored as a chain, of which only the end is new.

    The system messages at its head are a chain of their own, since some apps change them on every turn. Returns the
    record, and the links that are not in `known`, by their hashes.
    """
    new: dict[str, Any] = {}

    def chain(values: Sequence[Any]) -> str:
        end = ""
        for value in values:
            previous, end = end, blake2b(end.encode() + dumps(value), digest_size=12).hexdigest()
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


def decode_record(text: str, links: Mapping[str, Any], analyst_tokens: int) -> TurnRecord:
    def follow(end: str) -> list[Any]:
        values = []
        while end:
            end, value = links[end]
            values.append(value)
        return values[::-1]

    detail = loads(text)
    lists: dict[str, Any] = {name: (ends := detail.pop(name)) and follow(ends[0]) + follow(ends[1]) for name in _LISTS}
    [detail["options"]] = follow(detail["options"])
    detail["tokens"]["analyst"] = analyst_tokens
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

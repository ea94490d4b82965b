"""The export's turns and events, in which each message stands once, and turns and events point at it."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any

from givens.core.chat.messages import Message, without_native
from givens.core.ledger.events import Entry, Heard, Replied
from givens.core.text.jsontext import attributes, dumps
from givens.schemas.turns import MESSAGE_LISTS, event_fields, turn_fields
from givens.service.records import TurnRecord
from givens.service.reports.queries import Verdicts


class Numbering:
    """Distinct values, in the order in which they were first seen."""

    def __init__(self) -> None:
        self.values: list[dict[str, Any]] = []
        self._by_content: dict[bytes, int] = {}
        self._by_gist: dict[bytes, int] = {}
        # Records share their messages. Each is kept here, so that its id is not given to another.
        self._by_identity: dict[int, tuple[int, object]] = {}
        self._last: dict[str, tuple[list[Message], list[tuple[int, int]]]] = {}

    def exact(self, value: dict[str, Any]) -> int:
        if known := self._by_identity.get(id(value)):
            return known[0]
        number = self._by_content.setdefault(_hash(value), len(self.values))
        if number == len(self.values):
            self.values.append(value)
            self._by_gist.setdefault(_gist(value), number)
        self._by_identity[id(value)] = number, value
        return number

    def alike(self, message: Message) -> int:
        """Clients send a reply back without its empty fields, or with others. It is still the same message."""
        message = without_native(message)
        number = self._by_content.get(_hash(message), self._by_gist.get(_gist(message)))
        return self.exact(message) if number is None else number

    def ranges(self, purpose: str, messages: list[Message]) -> list[tuple[int, int]]:
        before, ranges = self._last.get(purpose, ([], []))
        if messages[: len(before)] != before:
            before, ranges = [], []
        ranges = _extended(ranges, map(self.exact, messages[len(before) :]))
        self._last[purpose] = messages, ranges
        return ranges


def compact(decisions: Iterable[list[TurnRecord]], verdicts: Verdicts, log: Sequence[Entry]) -> dict[str, Any]:
    """Its values are lazy, and must be taken in their order."""
    messages, options = Numbering(), Numbering()

    def pointers(record: TurnRecord) -> dict[str, Any]:
        lists = {name: (found := getattr(record, name)) and messages.ranges(name, found) for name in MESSAGE_LISTS}
        return lists | {
            "reply": record.reply and messages.alike(record.reply),
            "options": options.exact(record.options),
        }

    def turns() -> Iterator[dict[str, Any]]:
        # The client's own messages get their numbers first, so that what it sent is one range.
        for attempts in decisions:
            for record in attempts:
                messages.ranges("received", record.received)
        for attempts in decisions:
            yield turn_fields(attempts, verdicts, pointers)

    def event(entry: Entry) -> dict[str, Any]:
        found = event_fields(entry)
        if isinstance(entry.event, Heard | Replied):
            found["messages"] = _extended([], map(messages.alike, entry.event.messages))
        if isinstance(entry.event, Replied) and (view := entry.event.view):
            found["view"] = attributes(view) | {"messages": _extended([], map(messages.alike, view.messages))}
        return found

    lists = {"turns": turns(), "events": map(event, log)}
    return lists | {"messages": lambda: messages.values, "options": lambda: options.values}


def _extended(ranges: list[tuple[int, int]], numbers: Iterable[int]) -> list[tuple[int, int]]:
    ranges = list(ranges)
    for number in numbers:
        start = ranges.pop()[0] if ranges and ranges[-1][1] == number else number
        ranges.append((start, number + 1))
    return ranges


def _hash(value: Any) -> bytes:
    return blake2b(dumps(value), digest_size=16).digest()


def _gist(value: Any) -> bytes:
    return _hash(_filled(value))


def _filled(value: Any) -> Any:
    """Without empty fields, and with the rest in one order."""
    if isinstance(value, dict):
        return {name: _filled(value[name]) for name in sorted(value) if value[name] not in (None, "", [], {})}
    return [_filled(each) for each in value] if isinstance(value, list) else value

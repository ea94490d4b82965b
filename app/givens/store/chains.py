"""Each request repeats the one before, so a list of messages is stored as a chain, of which only the end is new.

A link is `[the name of the link before, a value]`, and is named by the hash of both. A record holds the last name.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from cachetools import LRUCache

from givens.core.text.jsontext import dumps


@dataclass(frozen=True, slots=True)
class Chain:
    text: bytes = b"["
    """Its values as JSON, each followed by a comma."""
    ends: list[int] = field(default_factory=list)
    """Where each value ends in `text`."""
    names: list[str] = field(default_factory=list)

    def shared_with(self, values: Sequence[Any]) -> int:
        """How many of its first values are those of `values`. Comparing bytes is far quicker than hashing them."""
        theirs, ours = dumps(values), memoryview(self.text)
        if not self.ends or theirs.startswith(ours[:-1]):
            return len(self.ends)
        return bisect_left(self.ends, True, key=lambda end: not theirs.startswith(ours[:end]))


class Chainer:
    """For one record. `latest` has the chains of the record before. The values are JSON objects."""

    def __init__(self, known: set[str], latest: Mapping[str, Chain]) -> None:
        self._known = known
        self.latest = dict(latest)
        self.new: dict[str, Any] = {}

    def chain(self, purpose: str, values: Sequence[Any]) -> str:
        before = self.latest.get(purpose, Chain())
        same = before.shared_with(values)
        ends, names = before.ends[:same], before.names[:same]
        name, end = (names[-1], ends[-1]) if same else ("", 0)
        pieces: list[bytes | memoryview] = [memoryview(before.text)[: end + 1]]
        for value in values[same:]:
            pieces.append(text := dumps(value) + b",")
            previous, name, end = name, blake2b(name.encode() + text, digest_size=12).hexdigest(), end + len(text)
            names.append(name)
            ends.append(end)
            if name not in self._known:
                self.new[name] = [previous, value]
        self.latest[purpose] = Chain(b"".join(pieces), ends, names)
        return name


class Follower:
    def __init__(self, links: Mapping[str, Any]) -> None:
        self._links = links
        self._followed: LRUCache[str, list[Any]] = LRUCache(16)

    def follow(self, last: str) -> list[Any]:
        """The list is shared, and must not be changed."""
        values, end = [], last
        while end and end not in self._followed:
            end, value = self._links[end]
            values.append(value)
        start = self._followed[end] if end else []
        self._followed[last] = found = start + values[::-1] if values else start
        return found

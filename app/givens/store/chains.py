"""Each request repeats the one before, so a list of messages is stored as a chain, of which only the end is new.

A link is `[the name of the link before, a value]`, and is named by the hash of both. A record holds the last name.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import compress, count
from operator import is_not
from typing import Any, TypeAlias

from cachetools import LRUCache

from givens.core.text.jsontext import dumps

Chain: TypeAlias = tuple[list[Any], list[str]]
"""Values, and the name of each one's link."""


class Chainer:
    """For one record. `latest` has the chains of the record before, and comparing with them is quicker than hashing."""

    def __init__(self, known: set[str], latest: Mapping[str, Chain]) -> None:
        self._known = known
        self.latest = dict(latest)
        self.new: dict[str, Any] = {}

    def chain(self, purpose: str, values: Sequence[Any]) -> str:
        before, names = self.latest.get(purpose, ([], []))
        others = compress(count(), map(is_not, before, values))
        same = next((at for at in others if before[at] != values[at]), min(len(before), len(values)))
        names = names[:same]
        end = names[-1] if names else ""
        for value in values[same:]:
            previous, end = end, blake2b(end.encode() + dumps(value), digest_size=12).hexdigest()
            names.append(end)
            if end not in self._known:
                self.new[end] = [previous, value]
        self.latest[purpose] = [*before[:same], *values[same:]], names
        return end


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

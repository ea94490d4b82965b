"""Limits on a request's body, and on how often a key may call."""

import time
from collections.abc import Callable

from cachetools import LRUCache
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from givens.service.errors import RefusedError

_ONE_KIND = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


async def read_body(receive: Receive, declared: str, limit: int) -> bytes:
    """Stops reading as soon as the body is known to be too large."""
    chunks: list[bytes] = []
    size = 0
    too_large = declared.isdecimal() and int(declared) > limit
    while not too_large:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        too_large = size > limit
        if not (too_large or message.get("more_body")):
            return b"".join(chunks)
    raise RefusedError(413, "request_too_large", f"The request's body is larger than the limit of {limit:,} bytes.")


def nests_deeper(text: bytes, limit: int) -> bool:
    """Whether JSON has more than `limit` levels. It is not parsed: every step here runs at the speed of C."""
    if text.count(b"[") + text.count(b"{") <= limit:
        return False
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_KIND, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if b"[" * (limit + 1) in brackets:
        return True
    # Each round takes away the innermost level.
    for _ in range(limit):
        if b"[]" not in brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets


class Allowance:
    """A token bucket for each caller, which holds a minute's worth."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._size, self._rate, self._clock = per_minute, per_minute / 60, clock
        self._buckets: LRUCache[str, tuple[float, float]] = LRUCache(50_000)

    def spend(self, caller: str) -> float:
        """0 if the request may go ahead, and otherwise the seconds until one may."""
        if not self._size:
            return 0
        now = self._clock()
        tokens, at = self._buckets.get(caller) or (self._size, now)
        tokens = min(self._size, tokens + (now - at) * self._rate)
        if tokens < 1:
            return (1 - tokens) / self._rate
        self._buckets[caller] = tokens - 1, now
        return 0

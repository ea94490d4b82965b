"""Server-sent events. The splitter gives back every byte that it is given, so a stream can be read and relayed."""

import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

from givens.core.text.jsontext import dumps, loads

KEEP_ALIVE = b": keep-alive\n\n"

# A final CR is left alone until more arrives, since its LF may be in the next chunk.
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r(?=[^\n]))")
_LINE_END = re.compile(rb"\r\n|\n|\r")


class Splitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that `chunk` completes."""
        searched = max(0, len(self._buffer) - 3)
        self._buffer += chunk
        events, start = [], 0
        for found in _BLANK_LINE.finditer(self._buffer, searched):
            events.append(bytes(self._buffer[start : found.end()]))
            start = found.end()
        self._buffer = self._buffer[start:] if start else self._buffer
        return events

    def rest(self) -> list[bytes]:
        rest, self._buffer = bytes(self._buffer), bytearray()
        return [rest] if rest else []


def data_of(event: bytes) -> bytes:
    lines = _LINE_END.split(event.removeprefix(b"\xef\xbb\xbf"))
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()


async def data_in(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    splitter = Splitter()
    async for chunk in chunks:
        for whole in splitter.feed(chunk):
            yield data_of(whole)
    for rest in splitter.rest():
        yield data_of(rest)


def is_stream(headers: Mapping[str, str]) -> bool:
    return "text/event-stream" in headers.get("content-type", "")


def payload_of(data: bytes) -> dict[str, Any]:
    """Empty for what is not a JSON object."""
    try:
        payload = loads(data) if data.startswith(b"{") else {}
    except ValueError:
        return {}
    return payload if isinstance(payload, dict) else {}


def event(payload: Any, name: str | None = None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dumps(payload) + b"\n\n"

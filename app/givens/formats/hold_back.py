"""Sort a stream's events into those that can go to the client at once, and those that have to wait."""

from copy import deepcopy

from givens.formats import sse
from givens.formats.base import Stream


class HoldBack:
    def __init__(self, stream: Stream, *, holds_calls: bool) -> None:
        self._stream, self._holds_calls = stream, holds_calls
        self._splitter = sse.Splitter()
        self._waiting: list[bytes] = []
        self._errors: list[bytes] = []
        self.before_calls: Stream | None = None
        """The stream as the client has it, once tool calls are waiting."""
        self.ended = False

    def feed(self, chunk: bytes) -> bytes:
        ready: list[bytes] = []
        for event in self._splitter.feed(chunk):
            waits = self._take(event)
            (self._waiting if waits else ready).append(event)
            if waits:
                self._note_error(event)
        return b"".join(ready)

    def rest(self) -> bytes:
        """All that was kept back, down to an event that lacks its blank line."""
        for event in self._splitter.rest():
            self._take(event)
            self._waiting.append(event)
            self._note_error(event + b"\n\n")
        return b"".join(self._waiting)

    def errors(self) -> bytes:
        """The upstream's own error events among what was kept back."""
        return b"".join(self._errors)

    def _take(self, event: bytes) -> bool:
        payload = sse.payload_of(data := sse.data_of(event))
        if self._holds_calls and not self._waiting and self._stream.begins_call(payload):
            self.before_calls = deepcopy(self._stream)
        self.ended = self._stream.is_last(data, payload) or self.ended
        self._stream.feed(payload)
        return self.ended or self.before_calls is not None

    def _note_error(self, event: bytes) -> None:
        payload = sse.payload_of(sse.data_of(event)) if b"error" in event else {}
        if payload.get("error") or payload.get("type") == "error":
            self._errors.append(event)

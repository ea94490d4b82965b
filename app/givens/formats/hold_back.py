"""A stream's events, which wait until the service releases them. `service.turn.model.Stream` says how."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass

from givens.formats import sse
from givens.formats.base import Body, WireFormat
from givens.service.errors import RefusedError
from givens.service.turn.plan import Reply


@dataclass(frozen=True, slots=True)
class _Event:
    raw: bytes
    payload: Body
    late: bool
    """It can only go out with the ending."""


class HoldBack:
    def __init__(self, wire: WireFormat, body: Body, *, holds_calls: bool) -> None:
        self._splitter = sse.Splitter()
        self._wire, self._holds_calls = wire, holds_calls
        self._came = self._sent = wire.follow(body)
        """They are one, until an event has to wait."""
        self._ready: list[bytes] = []
        self._waiting: deque[_Event] = deque()
        self._ended = self._at_calls = False

    @property
    def ended(self) -> bool:
        return self._ended

    @property
    def holding(self) -> bool:
        return self._came is not self._sent and bool(self._waiting)

    @property
    def reply(self) -> Reply:
        return self._came.reply()

    @property
    def released(self) -> Reply:
        return self._sent.reply()

    def feed(self, chunk: bytes | None) -> str:
        """None ends the stream, whose last event may lack its blank line."""
        for raw in self._splitter.rest() if chunk is None else self._splitter.feed(chunk):
            self._take(raw, unfinished=chunk is None)
        return ""

    def release(self) -> bytes:
        ready, self._ready = self._ready, []
        return b"".join(ready)

    def keep_alive(self) -> bytes:
        return sse.KEEP_ALIVE

    def end(self) -> tuple[bytes, bytes]:
        events, self._sent = [event.raw for event in self._waiting], self._came
        return _last_apart(events)

    def end_asking(self, text: str) -> tuple[bytes, bytes]:
        return _last_apart(sse.Splitter().feed(self._sent.end_with(text, self.reply)[0]))

    def end_broken(self, error: RefusedError) -> bytes:
        errors = (
            event for event in self._waiting if event.payload.get("error") or event.payload.get("type") == "error"
        )
        return b"".join(event.raw.rstrip() + b"\n\n" for event in errors) or self._sent.end_broken(error)

    def _take(self, raw: bytes, *, unfinished: bool) -> None:
        payload = sse.payload_of(data := sse.data_of(raw))
        if self._holds_calls and not self._waiting and self._came.begins_call(payload):
            self._at_calls, self._sent = True, deepcopy(self._came)
        self._ended = self._came.is_last(data, payload) or self._ended
        self._came.feed(payload)
        if self._ended or unfinished or self._at_calls:
            self._waiting.append(_Event(raw, payload, late=True))
        else:
            self._ready.append(raw)


def _last_apart(events: list[bytes]) -> tuple[bytes, bytes]:
    return b"".join(events[:-1]), b"".join(events[-1:])

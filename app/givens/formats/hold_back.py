"""A stream's events, which wait until the service releases them. `service.turn.model.Stream` says what each step is.

The client gets the upstream's own bytes, unless an event has to be cut in two or the ending has to change.
"""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, replace

from givens.core.chat.messages import calls_of
from givens.formats import sse
from givens.formats.base import Body, WireFormat
from givens.formats.checks import as_dict
from givens.formats.usage import summed
from givens.service.errors import RefusedError
from givens.service.turn.model import Answer
from givens.service.turn.plan import Reply


@dataclass(frozen=True, slots=True)
class _Event:
    raw: bytes
    payload: Body
    text: str = ""
    after_text: bool = False
    """The text ends with it, so it cannot go out while a second try may yet add to that."""
    late: bool = False
    """It can only go out with the ending."""

    def saying(self, payload: Body) -> "_Event":
        named = self.raw.lstrip().startswith(b"event:")
        return replace(self, raw=sse.event(payload, payload.get("type") if named else None), payload=payload)


class HoldBack:
    def __init__(self, wire: WireFormat, body: Body, *, holds_calls: bool, holds_text: bool = False) -> None:
        self._wire, self._holds_calls, self._holds_text = wire, holds_calls, holds_text
        self._splitter = sse.Splitter()
        self._came = self._sent = wire.follow(body)
        """They are one, until an event other than the last has to wait."""
        self._ready: list[bytes] = []
        self._waiting: deque[_Event] = deque()
        self._ended = self._at_calls = False
        self._characters = self._cuts = 0
        """The text that has been released, and the events that were cut in two on the way."""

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

    @property
    def usage(self) -> Body:
        return self._came.usage

    def feed(self, chunk: bytes | None) -> str:
        """The text in it, if text is held. None ends the stream, whose last event may lack its blank line."""
        events = self._splitter.rest() if chunk is None else self._splitter.feed(chunk)
        return "".join([self._take(raw, unfinished=chunk is None) for raw in events])

    def release(self, characters: int | None = None) -> bytes:
        ready, self._ready, waiting = self._ready, [], self._waiting
        while waiting and not (event := waiting[0]).late:
            if characters is not None:
                if (room := characters - self._characters) <= 0 or event.after_text:
                    break
                if room < len(event.text):
                    head, tail = self._came.split(event.payload, room)
                    waiting[0] = replace(event.saying(tail), text=event.text[room:])
                    ready.append(self._send(replace(event.saying(head), text=event.text[:room])))
                    self._cuts += 1
                    continue
            ready.append(self._send(waiting.popleft()))
        return b"".join(ready)

    def keep_alive(self) -> bytes:
        return sse.KEEP_ALIVE

    def end(self, other: Answer | None = None) -> tuple[bytes, bytes]:
        self._sent = self._came
        return self._ending([self._renumbered(event) for event in self._waiting], other)

    def end_asking(self, text: str, other: Answer | None = None) -> tuple[bytes, bytes]:
        spoken = self.release()
        events, last = self._ending(_events_in(self._sent.end_with(text, self.reply)[0]), other)
        return spoken + events, last

    def end_as(self, second: Answer, text: str) -> tuple[bytes, bytes]:
        [message] = second.reply.choices
        closing = self._sent.write(text) + self._sent.close(
            calls_of(message), None, self.reply, self._wire.sealed(message)
        )
        return self._ending(_events_in(closing), second)

    def end_broken(self, error: RefusedError) -> bytes:
        errors = (e.raw for e in self._waiting if e.payload.get("error") or e.payload.get("type") == "error")
        return b"".join(raw.rstrip() + b"\n\n" for raw in errors) or self._sent.end_broken(error)

    def _take(self, raw: bytes, *, unfinished: bool) -> str:
        came, payload = self._came, sse.payload_of(data := sse.data_of(raw))
        call = (self._holds_calls or self._holds_text) and came.begins_call(payload)
        text = came.text_in(payload) if self._holds_text else None
        after_text = call or (self._holds_text and came.finishes(payload))
        if came is self._sent and not self._waiting and (after_text or text is not None):
            self._sent = deepcopy(came)
        self._at_calls = self._at_calls or (call and self._holds_calls)
        self._ended = came.is_last(data, payload) or self._ended
        came.feed(payload)
        late = self._ended or self._at_calls or unfinished
        if late or came is not self._sent:
            self._waiting.append(_Event(raw, payload, text or "", after_text, late))
        else:
            self._ready.append(raw)
        return text or ""

    def _send(self, event: _Event) -> bytes:
        event = self._renumbered(event)
        self._sent.feed(event.payload)
        self._characters += len(event.text)
        return event.raw

    def _renumbered(self, event: _Event) -> _Event:
        number = event.payload.get("sequence_number") if self._cuts else None
        return (
            event.saying(event.payload | {"sequence_number": number + self._cuts}) if isinstance(number, int) else event
        )

    def _ending(self, events: list[_Event], other: Answer | None) -> tuple[bytes, bytes]:
        """The last event that reports usage reports that of both tries."""
        for at, event in reversed(list(enumerate(events))) if other else ():
            assert other is not None
            total, response = {"usage": summed(self.usage, other.usage)}, as_dict(event.payload.get("response"))
            if response.get("usage") or event.payload.get("usage"):
                events[at] = event.saying(event.payload | ({"response": response | total} if response else total))
                break
        raws = [event.raw for event in events]
        return b"".join(raws[:-1]), b"".join(raws[-1:])


def _events_in(written: bytes) -> list[_Event]:
    return [_Event(raw, sse.payload_of(sse.data_of(raw))) for raw in sse.Splitter().feed(written)]

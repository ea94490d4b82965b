"""What the proxy needs to know about a wire format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, runtime_checkable

from givens.core.chat.messages import NATIVE, Message
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat, Reply

Body: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Earlier:
    """What a request names of its history, in place of sending it."""

    session_id: str | None = None
    messages: Sequence[Message] = ()
    items: Mapping[str, Body] = field(default_factory=dict)
    unknown: str | None = None
    """Why some of it cannot be had."""


NOTHING = Earlier()


class Stream(Protocol):
    """Follows a streamed reply. No method raises, whatever the upstream sends."""

    def is_last(self, data: bytes, payload: Body) -> bool: ...

    def begins_call(self, payload: Body) -> bool: ...

    def feed(self, payload: Body) -> None: ...

    def reply(self) -> Reply: ...

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        """Events that end the stream with `text` in place of the tool calls, and the reply as the client gets it."""

    def end_broken(self, error: RefusedError) -> bytes:
        """An error event, unless the upstream has sent its own."""


@runtime_checkable
class Writer(Stream, Protocol):
    """A stream that can also make up a whole reply, event by event."""

    def write(self, text: str) -> bytes: ...

    def close(self, calls: Sequence[Body], finish: str | None, tokens: Reply) -> bytes:
        """`calls` and `finish` are those of Chat Completions."""

    def whole(self) -> Body:
        """The response that says the same as the events so far."""


class WireFormat(Protocol):
    @property
    def path(self) -> str: ...

    def parse(self, body: Body, earlier: Earlier = NOTHING) -> Chat:
        """Raises RefusedError."""

    def rewrite(self, body: Body, chat: Chat, view: list[Message] | None, route: ModelOverride | None) -> Body | None:
        """The body for the upstream. None if it is the client's own, byte for byte."""

    def read(self, response: Body) -> Reply:
        """Never raises: what cannot be read is an incomplete reply."""

    def follow(self, body: Body) -> Stream: ...

    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        """A whole response of the proxy's own, streamed if `body` asks for that."""

    def replace_calls(self, response: Body, text: str) -> Body: ...

    def error(self, error: RefusedError) -> Body: ...


def say_with(writer: Writer, text: str, body: Body) -> tuple[bytes, Reply]:
    events, reply = writer.end_with(text, Reply())
    return events if body.get("stream") else dumps(writer.whole()), reply


def providers_call(name: object, given: object, output: object) -> Body:
    """An entry under `RAN`."""
    parts = {"name": name, "input": given or "", "output": output or ""}
    return {key: value if isinstance(value, str) else dumps(value).decode() for key, value in parts.items()}


def native_of(message: Message, wire_format: str) -> Body:
    """Empty if the message came in another format, or was built by the core."""
    native: Body = message.get(NATIVE, {}).get(wire_format, {})
    return native


def invalid(param: str, problem: str) -> RefusedError:
    return RefusedError(400, "invalid_value", f"`{param}` {problem}.", param)

"""What the proxy needs to know about a wire format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, runtime_checkable

from givens.core.chat.messages import NATIVE, Message, Part
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.formats.errors import openai_error
from givens.formats.translation import Extras, Translation, seal
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat, Reply

Body: TypeAlias = dict[str, Any]

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache", "x-accel-buffering": "no"}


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

    @property
    def usage(self) -> Body:
        """As the upstream has reported it so far."""

    def is_last(self, data: bytes, payload: Body) -> bool: ...

    def begins_call(self, payload: Body) -> bool: ...

    def finishes(self, payload: Body) -> bool:
        """Whether it says why the reply stopped."""

    def text_in(self, payload: Body) -> str | None:
        """What it adds to the reply's text. Empty if it opens a place for text, and None if it does neither."""

    def split(self, payload: Body, at: int) -> tuple[Body, Body]:
        """An event with text, as two."""

    def feed(self, payload: Body) -> None: ...

    def write(self, text: str) -> bytes:
        """Events that add to the text that is open, or else open one."""

    def close(self, calls: Sequence[Body], finish: str | None, tokens: Reply, sealed: str | None = None) -> bytes:
        """`calls` and `finish` are those of Chat Completions. The client is to send `sealed` back with the reply."""

    def reply(self) -> Reply: ...

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        """Events that end the stream with `text` in place of the tool calls, and the reply as the client gets it."""

    def end_broken(self, error: RefusedError) -> bytes:
        """An error event, unless the upstream has sent its own."""


@runtime_checkable
class Writer(Stream, Protocol):
    """A stream that can also make up a whole reply, event by event."""

    def refuse(self, text: str) -> bytes:
        """As `write`, for the words of a refusal."""

    def cite(self, source: Body) -> bytes:
        """Once the text is written. `source` is a `url_citation` of Chat Completions."""

    def think(self, text: str, signature: str) -> bytes:
        """Empty if the client is not shown reasoning, or no longer."""

    def whole(self) -> Body:
        """The response that says the same as the events so far."""


class WireFormat(ABC):
    """The defaults are OpenAI's conventions, which most APIs follow."""

    name: str
    """As the settings spell it."""
    path: str
    """Below `/v1/`."""
    title: str
    vendor = "openai"
    key_header = "authorization"
    keeps_history = False
    """A request can name earlier responses in place of sending them."""

    @abstractmethod
    def parse(self, body: Body, earlier: Earlier = NOTHING) -> Chat:
        """Raises RefusedError."""

    @abstractmethod
    def rewrite(self, body: Body, chat: Chat, view: list[Message] | None, route: ModelOverride | None) -> Body | None:
        """The body for the upstream. None if it is the client's own, byte for byte."""

    @abstractmethod
    def read(self, response: Body) -> Reply:
        """Never raises: what cannot be read is an incomplete reply."""

    @abstractmethod
    def follow(self, body: Body) -> Stream: ...

    @abstractmethod
    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        """A whole response of the proxy's own, streamed if `body` asks for that."""

    @abstractmethod
    def replace_calls(self, response: Body, text: str) -> Body: ...

    @abstractmethod
    def replace_reply(self, first: Body, second: Body) -> Body:
        """The first response with the second's reply. The second's reasoning is about the first, and is left out."""

    def sealed(self, reply: Message) -> str | None:
        """What a bridge's server needs to see again with the calls of a second try."""
        return None

    def can_try_again(self, body: Body) -> bool:
        """Whether the request is for one reply, in words, that a second call could replace."""
        return not self.hides_history(body)

    def without_tool_use(self, body: Body) -> Body:
        return body | {"tool_choice": "none"}

    def hides_history(self, body: Body) -> bool:
        """Whether the provider holds the conversation in a way that the proxy cannot follow."""
        return False

    def asks_to_compact(self, body: Body) -> bool:
        """Whether the request is for a summary of the history, and not for a reply."""
        return False

    def claims(self, route: str, headers: Mapping[str, str]) -> bool:
        """Whether a request to another route, such as `models`, comes from a client of this format."""
        return False

    def credentials(self, key: str | None, *, bearer: bool, own_header: bool) -> dict[str, str]:
        """The headers that carry `key` upstream. The flags matter where `key_header` is an alternative to a bearer."""
        return {"authorization": f"Bearer {key}"} if key else {}

    def model_entry(self, name: str) -> Body:
        return {"id": name, "object": "model", "created": 0, "owned_by": "givens"}

    def error(self, error: RefusedError) -> Body:
        return openai_error(error)


class Translatable(WireFormat):
    """A format that can be served by a model that speaks only Chat Completions."""

    @abstractmethod
    def follow(self, body: Body) -> Writer: ...

    @abstractmethod
    def translate(self, body: Body, messages: list[Message], *, claude: bool) -> Translation:
        """Raises UncarriedError. It keeps every reply, in order."""

    @abstractmethod
    def extras_of(self, message: Message) -> Extras: ...

    def sealed(self, reply: Message) -> str | None:
        return seal(message={}, calls=calls) if (calls := self.extras_of(reply).calls) else None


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


def as_sent(parts: list[Part], sent: list[tuple[Part, Body]], build: Callable[[Part], Body]) -> list[Body]:
    """The parts of an edited message, in the client's format. `sent` pairs each part as it was read with its source.

    A part that has not changed is its source again, and a text that has keeps the other fields of the one in its place.
    """
    found = []
    for at, part in enumerate(parts):
        same = next((source for read, source in sent if read == part), None)
        if same is None and len(parts) == len(sent) and part["type"] == sent[at][0]["type"] == "text":
            same = sent[at][1] | {"text": part["text"]}
        found.append(same or build(part))
    return found


def invalid(param: str, problem: str) -> RefusedError:
    return RefusedError(400, "invalid_value", f"`{param}` {problem}.", param)

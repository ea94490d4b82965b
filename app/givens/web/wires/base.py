"""What the proxy needs to know about a wire format."""

from typing import Any, Protocol, TypeAlias

from givens.core.messages import Message
from givens.core.policy import Route
from givens.service.errors import RefusedError
from givens.service.requests import Chat, Reply

Body: TypeAlias = dict[str, Any]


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


class Wire(Protocol):
    @property
    def path(self) -> str: ...

    def parse(self, body: Body) -> Chat:
        """Raises RefusedError."""

    def rewrite(self, body: Body, messages: list[Message] | None, route: Route | None) -> Body | None:
        """The body for the upstream. None if it is the client's own, byte for byte."""

    def read(self, response: Body) -> Reply:
        """Never raises: what cannot be read is an incomplete reply."""

    def follow(self, body: Body) -> Stream: ...

    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        """A whole response of the proxy's own, streamed if `body` asks for that."""

    def replace_calls(self, response: Body, text: str) -> Body: ...

    def error(self, error: RefusedError) -> Body: ...


def invalid(param: str, problem: str) -> RefusedError:
    return RefusedError(400, "invalid_value", f"`{param}` {problem}.", param)

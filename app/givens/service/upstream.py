"""The port through which requests reach a model's server."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from givens.service.ports import Call


@dataclass(frozen=True, slots=True)
class Outgoing:
    path: str
    """Below the base URL, such as `chat/completions`, with any query."""
    body: bytes
    model: str
    """The name in the body. It decides where the request goes."""
    call: Call
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "POST"
    role: Literal["answerer", "analyst"] = "answerer"


class Incoming(Protocol):
    """A response of which only the head has been read. Closing it cancels the call."""

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """With names in lower case."""

    def chunks(self) -> AsyncIterator[bytes]:
        """Raises RefusedError if the body breaks off."""

    async def close(self) -> None: ...


class Upstream(Protocol):
    async def send(self, outgoing: Outgoing) -> Incoming:
        """Raises RefusedError if no response comes. An error status is a response like any other."""


async def body_of(incoming: Incoming) -> bytes:
    try:
        return b"".join([chunk async for chunk in incoming.chunks()])
    finally:
        await incoming.close()

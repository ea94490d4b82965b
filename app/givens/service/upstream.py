"""The port through which requests reach a model's server."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from givens.service.errors import RefusedError
from givens.service.ports import Call

CHAT = "chat/completions"
BILLING_HEADERS = ("openai-organization", "openai-project")
ACCOUNT_HEADERS = (
    *BILLING_HEADERS,
    "openai-beta",
    "anthropic-workspace-id",
    "anthropic-user-profile-id",
    "anthropic-beta",
)
"""They say on whose account, and with which features, a client's key is used."""


class FormatUnsupportedError(RefusedError):
    """The model's server has no such route."""

    def __init__(self, route: str, *, claude: bool = False) -> None:
        super().__init__(404, "not_supported", f"The server of this model has no /v1/{route}.")
        self.claude = claude
        """The model is Anthropic's all the same, and its translator takes thinking and cache marks."""


@dataclass(frozen=True, slots=True)
class Outgoing:
    path: str
    """Below the base URL, such as `chat/completions`, with any query. It is percent-encoded already."""
    body: bytes
    model: str
    """The name in the body. It decides where the request goes."""
    call: Call
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "POST"
    role: Literal["answerer", "analyst"] = "answerer"
    bearer: bool = True
    """False if the client sent its key in its format's own header, such as `x-api-key`."""
    from_view: bool = False
    """The body holds a view, and not the client's own messages."""

    @property
    def route(self) -> str:
        return self.path.partition("?")[0]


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


@dataclass(frozen=True, slots=True)
class Whole:
    """A response that is there already."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.body

    async def close(self) -> None:
        pass


class Upstream(Protocol):
    async def send(self, outgoing: Outgoing) -> Incoming:
        """Raises RefusedError if no response comes. An error status is a response like any other."""


def api_version_in(query: str) -> str:
    """Azure's, as a query string, or empty."""
    return next((pair for pair in query.split("&") if pair.startswith("api-version=")), "")


async def body_of(incoming: Incoming) -> bytes:
    try:
        return b"".join([chunk async for chunk in incoming.chunks()])
    finally:
        await incoming.close()

"""The port through which one request reaches its model. Behind it lies all that depends on the wire format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol

from givens.service.errors import RefusedError
from givens.service.turn.plan import Plan, Reply

KEEP_ALIVE_SECONDS = 0.5
"""For this long at most does a client hear nothing while its stream is held."""


class Answer(Protocol):
    """A response that has come whole, or an error status."""

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]: ...

    @property
    def body(self) -> bytes: ...

    @property
    def reply(self) -> Reply: ...

    def asking(self, text: str) -> "Answer":
        """With `text` in place of its tool calls."""


class Stream(ABC):
    """A streamed response, whose events wait until they are released. Each ending leaves the last event apart."""

    headers: Mapping[str, str]

    @property
    @abstractmethod
    def ended(self) -> bool:
        """Its last event has come."""

    @property
    @abstractmethod
    def holding(self) -> bool:
        """Something other than its last event is waiting."""

    @property
    @abstractmethod
    def reply(self) -> Reply:
        """As far as it has come."""

    @property
    @abstractmethod
    def released(self) -> Reply:
        """As far as the client has it."""

    @abstractmethod
    async def read(self) -> str | None:
        """Take in what comes next, and return its text. None at the end. Raises RefusedError if it breaks off."""

    @abstractmethod
    def release(self) -> bytes:
        """All but the last event, and the tool calls if the plan gates them."""

    @abstractmethod
    def keep_alive(self) -> bytes: ...

    @abstractmethod
    def end(self) -> tuple[bytes, bytes]: ...

    @abstractmethod
    def end_asking(self, text: str) -> tuple[bytes, bytes]:
        """With `text` in place of its tool calls."""

    @abstractmethod
    def end_broken(self, error: RefusedError) -> bytes:
        """What is waiting is dropped."""

    @abstractmethod
    async def close(self) -> None:
        """Cancels the call, if it is still under way."""


class Model(Protocol):
    async def ask(self, plan: Plan) -> Answer | Stream:
        """Raises RefusedError if no response comes."""

    def say(self, text: str) -> Answer:
        """A response of Givens's own, with a stream's events as its body if the client asked for one."""

    def refuse(self, error: RefusedError) -> Answer: ...

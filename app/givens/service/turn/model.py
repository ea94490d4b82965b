"""The port through which one request reaches its model. Behind it lies all that depends on the wire format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from givens.core.chat.messages import Message
from givens.service.errors import RefusedError
from givens.service.turn.plan import Forward, Plan, Reply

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

    @property
    def usage(self) -> Mapping[str, Any]:
        """In its format's own terms."""

    def counting(self, other: "Answer") -> "Answer":
        """Its body reports the usage of both tries."""

    def replaced_by(self, second: "Answer") -> "Answer":
        """With the second try's reply, and its own reasoning."""

    def asking(self, text: str) -> "Answer":
        """With `text` in place of its tool calls."""


class Stream(ABC):
    """A streamed response, whose events wait until they are released.

    Each ending gives the last event apart from those before it, and reports the usage of the `other` try too.
    """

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
        """Take in what comes next: its text, if that is held, or None at the end. Raises RefusedError."""

    @abstractmethod
    def release(self, characters: int | None = None) -> bytes:
        """Up to that many characters of its text in all. With None, all but the last event and any gated calls."""

    @abstractmethod
    def keep_alive(self) -> bytes: ...

    @abstractmethod
    def end(self, other: Answer | None = None) -> tuple[bytes, bytes]: ...

    @abstractmethod
    def end_asking(self, text: str, other: Answer | None = None) -> tuple[bytes, bytes]:
        """With `text` in place of its tool calls."""

    @abstractmethod
    def end_as(self, second: Answer, text: str) -> tuple[bytes, bytes]:
        """What is waiting is dropped. `text` goes on from what was released, and the second try's calls follow."""

    @abstractmethod
    def end_broken(self, error: RefusedError) -> bytes:
        """What is waiting is dropped."""

    @abstractmethod
    async def close(self) -> None:
        """Cancels the call, if it is still under way."""


class Model(Protocol):
    @property
    def can_try_again(self) -> bool: ...

    async def ask(self, plan: Plan, *, holds_text: bool = False) -> Answer | Stream:
        """Raises RefusedError if no response comes."""

    async def ask_again(self, plan: Forward, added: Sequence[Message], *, tools: bool) -> Answer:
        """With `added` after the prompt. A stream is read to its end, and has no body. Raises RefusedError."""

    def say(self, text: str) -> Answer:
        """A response of Givens's own, with a stream's events as its body if the client asked for one."""

    def refuse(self, error: RefusedError) -> Answer: ...

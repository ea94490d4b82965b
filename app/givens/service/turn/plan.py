"""One request on its way through the service, whatever its wire format."""

import time
from dataclasses import dataclass, field
from typing import Any

from givens.core.chat.history import History
from givens.core.chat.messages import Message
from givens.core.gate.policy import ModelOverride, Policy
from givens.core.gate.tool_calls import Tool
from givens.core.ledger.events import Decision
from givens.core.ledger.state import Ledger
from givens.core.prompt.view import Prompt
from givens.service.ports import Call, Caller, SessionKey
from givens.service.records import Mode

BYPASS = Decision("pass", "bypass")


@dataclass(frozen=True, slots=True)
class Chat:
    """What a request's body says, in the shape of Chat Completions."""

    model: str
    messages: list[Message]
    tools: list[Tool] = field(default_factory=list)
    needs_data: bool = False
    """The client cannot take prose: it asked for JSON, or forced a tool."""
    max_tokens: int | None = None
    stream: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """The settings with which a brief can be asked apart from this request: tools, temperature and the like."""


@dataclass(frozen=True, slots=True)
class TurnRequest:
    chat: Chat
    caller: Caller
    session_id: str | None = None
    mode: Mode | None = None
    """None leaves it to the configuration."""
    policy: Policy = field(default_factory=Policy)
    profile: str | None = None
    proceed: bool = False
    window: int | None = None
    """The answering model's, in tokens."""
    arrived: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back from the model, as far as it got."""

    choices: list[Message] = field(default_factory=list)
    complete: bool = False
    id: str | None = None
    """Set by wire formats in which a later request can name a response in place of sending the history."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    item_ids: tuple[str, ...] = ()
    """The ids of its parts, by which a later request can name them in place of sending them."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where in its session a request was decided."""

    node: int
    as_of: int
    ledger: Ledger


@dataclass(slots=True)
class Plan:
    """What to do about a request."""

    request: TurnRequest
    session_id: str
    call: Call
    mode: Mode = "off"
    decision: Decision = BYPASS
    prompt: Prompt = field(default_factory=Prompt)
    speech: str | None = None
    """The whole reply, if the model is not to be called."""
    route: ModelOverride | None = None
    degraded: list[str] = field(default_factory=list)
    history: History | None = None
    key: SessionKey | None = None
    place: Place | None = None
    added_ms: float = 0

    def degrade(self, cause: str) -> None:
        if cause not in self.degraded:
            self.degraded.append(cause)

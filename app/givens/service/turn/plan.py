"""A request, its reply, and the plan between them, whatever the wire format."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeAlias

from givens.core.chat.history import History
from givens.core.chat.messages import Message
from givens.core.gate.conditions import Judged
from givens.core.gate.policy import ModelOverride, Policy
from givens.core.gate.tool_calls import Doubt
from givens.core.gate.tools import Tool
from givens.core.ledger.events import Decision
from givens.core.ledger.state import Ledger
from givens.core.prompt.view import Prompt
from givens.service.errors import RefusedError
from givens.service.ports import Call, Caller, SessionKey
from givens.service.records import Mode, Repair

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
    job: bool = False
    """The client has marked it as a background task of its own."""
    window: int | None = None
    """The answering model's, in tokens."""
    account: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    """These two go into the request's `Call`."""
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
    cached_tokens: int | None = None
    """The part of `prompt_tokens` that the provider read from its cache."""
    stopped: bool = False
    """The model refused, or was cut off by a filter or the token limit."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where in its session a request was decided."""

    key: SessionKey
    history: History
    node: int
    as_of: int
    ledger: Ledger
    waited: bool = False
    """It waited for the analyst."""


@dataclass(frozen=True, kw_only=True)
class _Plan:
    request: TurnRequest
    call: Call
    mode: Mode
    decision: Decision = BYPASS
    degraded: tuple[str, ...] = ()
    added_ms: float = 0

    @property
    def session_id(self) -> str:
        return self.call.session_id

    def degraded_by(self, cause: str) -> Self:
        return self if cause in self.degraded else replace(self, degraded=(*self.degraded, cause))


@dataclass(frozen=True, kw_only=True)
class Bypass(_Plan):
    """Relay the request as it is, and record nothing."""


@dataclass(frozen=True, kw_only=True)
class Observe(_Plan):
    """Shadow mode: relay the request as it is, and decide about it afterwards."""

    key: SessionKey
    history: History


@dataclass(frozen=True, kw_only=True)
class Forward(_Plan):
    """Send `prompt` to the model, and relay its reply."""

    place: Place
    prompt: Prompt
    override: ModelOverride | None = None
    gates_calls: bool = False
    """Tool calls in the reply must not reach the client before the gate has seen them."""
    read_newest: Callable[[], Awaitable[tuple[Ledger, tuple[str, ...]]]] | None = None
    """Set while the newest message is unread. It gives the ledger after the reading, and why that failed, if it did."""
    judged: tuple[Judged, ...] = ()
    """How the reply fares against each condition, once it has been reviewed."""
    repair: Repair | None = None

    @property
    def repaired(self) -> bool:
        return self.repair is not None and self.repair.delivered

    @property
    def unmet(self) -> tuple[str, ...]:
        return tuple(each.condition.item for each in self.judged if each.result == "unmet")


@dataclass(frozen=True, kw_only=True)
class Respond(_Plan):
    """Give the client `text` in the model's place."""

    place: Place
    text: str

    @property
    def refusal(self) -> RefusedError | None:
        """What to send instead, where the client cannot take prose."""
        takes_prose = not (self.request.chat.needs_data or self.place.history.prefill)
        return None if takes_prose else _missing(self.text)


@dataclass(frozen=True, kw_only=True)
class Hold(Forward):
    """The model has replied. Give the client `text` in place of its tool calls."""

    text: str
    doubts: tuple[Doubt, ...]
    was: Decision
    """The decision under which the model was called."""

    def unheld(self) -> Forward:
        return replace(Forward(**{each.name: getattr(self, each.name) for each in fields(Forward)}), decision=self.was)

    @property
    def refusal(self) -> RefusedError | None:
        return _missing(self.text) if self.request.chat.needs_data else None


Decided: TypeAlias = Forward | Respond
Plan: TypeAlias = Bypass | Observe | Decided
"""What to do about a request."""


def _missing(questions: str) -> RefusedError:
    return RefusedError(422, "prerequisites_missing", questions)

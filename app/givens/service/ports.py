"""What the service needs from the world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.core.chat.messages import Message
from givens.core.gate.tool_calls import CallProposal
from givens.core.ledger.events import Entry
from givens.core.ledger.session import Session
from givens.service.ids import ref_for
from givens.service.records import LateReading, TurnRecord, Usage

DEFAULT_TENANT = "default"
"""The operator's own, which also holds the sessions from before any access key existed."""
UNCLAIMED = ""
"""The owner of a session that was made over REST, until the first chat request takes it."""


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str = DEFAULT_TENANT
    owner: str = "anonymous"
    """A hash of the caller's provider key. Sessions of different owners never meet."""
    sees_all: bool = False
    """Over REST, every session of the tenant is in reach."""
    provider_key: str | None = field(default=None, repr=False)
    access_key: str | None = None
    """The id of the Givens access key that was used, if any."""
    key_header: str | None = None
    """The header in which the provider's key came, so that the analyst's calls can use the same."""
    is_user: bool = False
    """They have a session's token, and are the person in the conversation, not the app."""

    @property
    def payer(self) -> str:
        """Whose budget a request draws on."""
        return self.access_key or self.owner


@dataclass(frozen=True, slots=True)
class SessionKey:
    pk: int
    id: str

    @property
    def ref(self) -> str:
        return ref_for(self.pk, self.id)


@dataclass(frozen=True, slots=True)
class Anchor:
    """Where a hash of a history, or the id of a response, leads."""

    session: SessionKey | None
    node: int | None
    shared: bool
    """More than one session has had it."""


@dataclass(frozen=True, slots=True)
class Entries:
    """What goes into the store together with a session's new events."""

    record: TurnRecord | None = None
    anchors: Sequence[tuple[str, int]] = ()
    webhooks: Sequence[tuple[str, dict[str, Any]]] = ()
    """Each is a receiver's name and a payload."""
    missing_field: str | None = None
    """The first, if that has changed. Empty if none is missing any more."""


class Store(Protocol):
    """Every method raises StoreError if the database cannot be used."""

    async def find(self, caller: Caller, session_id: str) -> SessionKey | None:
        """By id or by ref. Of several, the one that was used last."""

    async def find_all(self, caller: Caller, session_id: str) -> list[SessionKey]: ...

    async def open(self, caller: Caller, session_id: str) -> SessionKey:
        """The caller's own session by that id: found, claimed or created. A ref never creates one."""

    async def load(self, key: SessionKey, *, fresh: bool = True) -> Session:
        """A copy to work on. Unless `fresh`, it may be behind, which `save` will notice."""

    def last_known(self, caller: Caller, session_id: str) -> Session | None:
        """From memory, for when the database is down."""

    async def log(self, key: SessionKey) -> list[Entry]: ...

    async def save(self, key: SessionKey, session: Session, also: Entries | None = None) -> None:
        """Append `session.unsaved`, and clear it. Raises ClashError unless it follows the last saved event."""

    async def anchors(self, keys: Sequence[str]) -> dict[str, Anchor]: ...

    async def mark(self, key: SessionKey | None, anchors: Sequence[str]) -> None:
        """Anchors for a turn that is not saved yet, or for something that belongs to no session."""

    async def add_reading(self, key: SessionKey, seq: int, reading: LateReading) -> None: ...

    async def erase(self, key: SessionKey) -> None: ...

    async def set_origin(self, key: SessionKey, origin: SessionKey) -> None: ...

    async def branches(self, caller: Caller, key: SessionKey) -> list[SessionKey]:
        """Those of the caller's sessions whose origin it is, directly or not, the oldest first."""

    async def turns(self, key: SessionKey, *, last_only: bool = False) -> list[TurnRecord]: ...


@dataclass(slots=True)
class Call:
    """On whose behalf a model is asked, and what that has cost."""

    session_id: str
    model: str
    provider_key: str | None = field(default=None, repr=False)
    caller: Caller | None = None
    account: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The client's headers that choose an organisation, a project or a beta, which the analyst's calls carry too."""
    query: str = ""
    """The same for its query string, such as `api-version`."""
    usage: Usage = field(default_factory=Usage)
    analyst_model: str | None = None
    """Set by the analyst when it makes a call."""
    failure: str | None = None
    """Why the analyst last failed."""

    def afresh(self) -> "Call":
        return replace(self, usage=Usage(), failure=None)


class Analyst(Protocol):
    """Every method raises AnalystError if it has no usable answer."""

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal: ...

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal: ...

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal: ...


class Answerer(Protocol):
    async def answer(self, messages: Sequence[Message], options: dict[str, Any], call: Call) -> str:
        """A reply that no client is waiting for. Raises RefusedError."""

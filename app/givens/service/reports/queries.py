"""What can be asked about many sessions at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from givens.core.ledger.events import Action, Reason
from givens.service.cost.bill import Bill
from givens.service.ports import Caller, SessionKey
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.statistics import Stats

Ending: TypeAlias = Literal["answered", "waived", "abandoned", "open"]
Mark: TypeAlias = Literal["degraded", "needless", "assumption_withdrawn", "sampled", "reminded", "breach", "unmet"]


@dataclass(frozen=True, slots=True)
class Scope:
    """Which requests count. The empty name stands for no profile."""

    since: float | None = None
    until: float | None = None
    model: str | None = None
    profile: str | None = None


@dataclass(frozen=True, slots=True)
class Search:
    """Sessions with each word of `text` in a goal or in their id, and with one request that meets all the rest."""

    scope: Scope = Scope()
    text: str | None = None
    mode: Literal["enforce", "shadow"] | None = None
    action: Action | None = None
    reason: Reason | None = None
    ending: Ending | None = None
    mark: Mark | None = None
    question: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """What became of a block."""

    ending: Ending
    needless: bool


Verdicts: TypeAlias = dict[int, Verdict]
"""By the node that was blocked."""


class Reports(Protocol):
    async def row(self, key: SessionKey) -> SessionRow: ...

    async def sessions(
        self, caller: Caller, search: Search, after: str | None, limit: int
    ) -> tuple[list[SessionRow], str | None]: ...

    async def stats(self, caller: Caller, scope: Scope) -> Stats: ...

    async def bill(self, key: SessionKey) -> Bill: ...

    async def intakes(self, caller: Caller, since: float) -> dict[str, int]:
        """The sessions that were left with a field missing, by the first such field. Under "" are the complete ones."""

    async def last_profile(self, key: SessionKey) -> str | None:
        """Of the session's latest request."""

    async def samples(self, caller: Caller, scope: Scope, limit: int) -> list[tuple[SessionKey, TurnRecord]]:
        """The latest shadow requests that were answered both ways."""

    async def decisions(
        self, key: SessionKey, after: int = 0, limit: int | None = None, *, messages: bool = True
    ) -> Iterable[list[TurnRecord]]:
        """The attempts at each of the first `limit` nodes past `after`.

        Iterating takes no connection, but much work in a long session. Without `messages`, the lists are left empty.
        """

    async def verdicts(self, key: SessionKey) -> Verdicts: ...

    async def mark_needless(self, key: SessionKey, node: int, needless: bool) -> bool:
        """False if there was no block at `node`."""

    async def catch_up(self) -> None:
        """Do now what the next call of `stats` would have to do first."""

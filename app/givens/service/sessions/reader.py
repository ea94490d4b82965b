"""What people can read of a session over REST. Each method takes an id or a ref."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from givens.core.gate.policy import Policy
from givens.core.ledger.events import Entry
from givens.core.ledger.fields import Fields, fields_of
from givens.core.ledger.items import Item, Shape
from givens.core.ledger.session import ledger_at
from givens.core.ledger.state import Ledger
from givens.service.cost.bill import Bill
from givens.service.errors import AmbiguousSessionError, not_found
from givens.service.ports import Caller, SessionKey, Store
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.queries import Reports, Verdicts


@dataclass(frozen=True, slots=True)
class Versioned:
    version: int
    ledger: Ledger
    profile_shape: Shape | None = None
    """As the policy of the session's latest request fixes it."""


class SessionReader:
    def __init__(self, store: Store, reports: Reports, policies: Mapping[str | None, Policy]) -> None:
        """`policies` are by profile. That of a request which names none is under None."""
        self._store, self.reports, self._policies = store, reports, policies

    async def key(self, caller: Caller, session_id: str) -> SessionKey:
        if key := await self._only(caller, session_id):
            return key
        raise not_found("session")

    async def row(self, caller: Caller, session_id: str) -> SessionRow:
        return await self.reports.row(await self.key(caller, session_id))

    async def bill(self, caller: Caller, session_id: str) -> Bill:
        return await self.reports.bill(await self.key(caller, session_id))

    async def ledger(self, caller: Caller, session_id: str, turn: int | None = None) -> Versioned:
        """As it stands, or as it stood when `turn` of the present branch had ended."""
        key = await self.key(caller, session_id)
        session, shape = await self._store.load(key), await self._profile_shape(key)
        later = [node for node, said in session.ledger.path.items() if turn is not None and said.turn > turn]
        if not later:
            return Versioned(session.version, session.ledger, shape)
        log = [entry for entry in await self._store.log(key) if entry.seq < later[0]]
        then = await asyncio.to_thread(ledger_at, session.nodes[later[0]].parent, session.nodes, log)
        return Versioned(later[0] - 1, then, shape)

    async def fields(self, caller: Caller, session_id: str) -> tuple[Fields, list[Item]]:
        """With their questions."""
        key = await self.key(caller, session_id)
        ledger, policy = (await self._store.load(key)).ledger, self._policy(await self.reports.last_profile(key))
        return fields_of(ledger, (each.requirement for each in policy.prerequisites)), ledger.fields()

    async def items_at(self, caller: Caller, session_id: str, node: int) -> dict[str, Item]:
        """As they stood when the request at `node` was last decided, on whichever branch that is."""
        key = await self.key(caller, session_id)
        session, log = await self._store.load(key), await self._store.log(key)
        last_reply = max((seq for seq, other in session.nodes.items() if other.parent == node), default=session.version)
        log = [entry for entry in log if entry.seq <= last_reply]
        return (await asyncio.to_thread(ledger_at, node, session.nodes, log)).items

    async def decisions(
        self, caller: Caller, session_id: str, after: int = 0, limit: int | None = None, *, messages: bool = True
    ) -> tuple[Iterable[list[TurnRecord]], Verdicts]:
        key = await self.key(caller, session_id)
        return await self.reports.decisions(key, after, limit, messages=messages), await self.reports.verdicts(key)

    async def events(self, caller: Caller, session_id: str) -> list[Entry]:
        return await self._store.log(await self.key(caller, session_id))

    async def branches(self, caller: Caller, session_id: str) -> list[SessionKey]:
        """The sessions that have inherited its words, directly or not."""
        return await self._store.branches(caller, await self.key(caller, session_id))

    async def _only(self, caller: Caller, session_id: str) -> SessionKey | None:
        keys = await self._store.find_all(caller, session_id)
        if len(keys) > 1:
            raise AmbiguousSessionError([key.ref for key in keys])
        return keys[0] if keys else None

    async def _profile_shape(self, key: SessionKey) -> Shape | None:
        fixes = any(policy.shape for policy in self._policies.values())
        return self._policy(await self.reports.last_profile(key)).shape if fixes else None

    def _policy(self, profile: str | None) -> Policy:
        return self._policies.get(profile) or Policy()

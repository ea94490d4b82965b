"""The store in memory, for playing conversations through the real pipeline with no database."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from givens.core.ledger.events import Entry
from givens.core.ledger.session import Session
from givens.service.errors import ClashError
from givens.service.ports import Anchor, Caller, Entries, SessionKey
from givens.service.records import LateReading, TurnRecord


@dataclass(slots=True)
class _Stored:
    session: Session = field(default_factory=Session)
    log: list[Entry] = field(default_factory=list)
    records: dict[int, TurnRecord] = field(default_factory=dict)


class MemoryStore:
    """Every caller reaches only their own sessions."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._keys: dict[tuple[str, str, str], SessionKey] = {}
        self._sessions: dict[SessionKey, _Stored] = {}
        self._anchors: dict[str, Anchor] = {}

    async def find(self, caller: Caller, session_id: str) -> SessionKey | None:
        return self._find(caller, session_id)

    async def find_all(self, caller: Caller, session_id: str) -> list[SessionKey]:
        return [key] if (key := self._find(caller, session_id)) else []

    async def open(self, caller: Caller, session_id: str) -> SessionKey:
        if (key := self._find(caller, session_id)) is None:
            key = self._keys[caller.tenant, caller.owner, session_id] = SessionKey(next(self._numbers), session_id)
            self._keys[caller.tenant, caller.owner, key.ref] = key
            self._sessions[key] = _Stored()
        return key

    async def load(self, key: SessionKey, *, fresh: bool = True) -> Session:
        return self._sessions.get(key, _Stored()).session.copy()

    def last_known(self, caller: Caller, session_id: str) -> Session | None:
        key = self._find(caller, session_id)
        return self._sessions[key].session if key else None

    async def log(self, key: SessionKey) -> list[Entry]:
        return list(self._sessions.get(key, _Stored()).log)

    async def save(self, key: SessionKey, session: Session, also: Entries | None = None) -> None:
        stored = self._sessions.get(key)
        if stored is None or stored.session.version != session.saved:
            raise ClashError
        stored.log += session.unsaved
        session.mark_saved()
        stored.session = session.copy()
        if also and also.record:
            stored.records[also.record.seq] = also.record
        for name, node in also.anchors if also else ():
            self._anchor(name, key, node)

    async def anchors(self, keys: Sequence[str]) -> dict[str, Anchor]:
        return {name: self._anchors[name] for name in keys if name in self._anchors}

    async def mark(self, key: SessionKey | None, anchors: Sequence[str]) -> None:
        for name in anchors:
            self._anchor(name, key, None)

    async def add_reading(self, key: SessionKey, seq: int, reading: LateReading) -> None:
        records = self._sessions.get(key, _Stored()).records
        if record := records.get(seq):
            records[seq] = record.with_reading(reading)

    async def erase(self, key: SessionKey) -> None:
        self._sessions.pop(key, None)
        self._anchors = {name: anchor for name, anchor in self._anchors.items() if anchor.session != key}

    async def turns(self, key: SessionKey, *, last_only: bool = False) -> list[TurnRecord]:
        records = list(self._sessions.get(key, _Stored()).records.values())
        return records[-1:] if last_only else records

    def _find(self, caller: Caller, session_id: str) -> SessionKey | None:
        key = self._keys.get((caller.tenant, caller.owner, session_id))
        return key if key in self._sessions else None

    def _anchor(self, name: str, key: SessionKey | None, node: int | None) -> None:
        known = self._anchors.get(name, Anchor(key, None, shared=False))
        same = known.session == key
        self._anchors[name] = replace(known, node=node or known.node) if same else replace(known, shared=True)

"""Read and append sessions' logs. Recent sessions are kept in memory, and checked against the log on each use."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Executable, Row, bindparam, func, select, true

from givens.core.ledger.events import Entry
from givens.core.ledger.session import Session, replay
from givens.service.errors import ClashError
from givens.service.ports import Entries, SessionKey
from givens.service.records import TurnRecord
from givens.store import codec
from givens.store.appending import Appender
from givens.store.codec import Folded
from givens.store.database import Database
from givens.store.listing import listing_of
from givens.store.packing import Commit, unpack_log, unpack_more
from givens.store.records import read_records
from givens.store.tables import commits, snapshots, turns

CACHE_BYTES = 24 * 2**20
"""Counted as the size of the stored text. The objects take a few times that."""
_ENTRY_BYTES = 10_000
_LINK_BYTES = 30
_QUICK_ROWS = 20
_QUICK_BYTES = 10_000

_SINCE: Executable = (
    select(commits.c.events, commits.c.links, commits.c.texts)
    .where(commits.c.session == bindparam("pk"), commits.c.base >= bindparam("version"))
    .order_by(commits.c.base)
)
_TEXTS = (
    select(commits.c.texts)
    .where(commits.c.session == bindparam("pk"), commits.c.texts.is_not(None))
    .order_by(commits.c.base)
)
_SNAPSHOT = select(snapshots.c.state).where(snapshots.c.session == bindparam("pk"))


class Logs:
    def __init__(self, database: Database) -> None:
        self._database, self._appender = database, Appender(database)
        self._cache: LRUCache[int, Folded] = LRUCache(CACHE_BYTES, getsizeof=_weight)

    def cached(self, pk: int) -> Session | None:
        known = self._cache.get(pk)
        return known.session if known else None

    def forget(self, pk: int) -> None:
        self._cache.pop(pk, None)

    def created(self, pk: int) -> None:
        self._cache.setdefault(pk, Folded(Session()))

    async def load(self, key: SessionKey, *, fresh: bool = True) -> Session:
        known = self._cache.get(key.pk)
        if fresh or known is None:
            known = await self._catch_up(key.pk, known)
        return known.session.copy()

    async def log(self, key: SessionKey) -> list[Entry]:
        async with self._database.reading() as connection:
            rows = (await connection.execute(_SINCE, {"pk": key.pk, "version": 0})).all()
        return unpack_log(rows) if _is_quick(rows) else await asyncio.to_thread(unpack_log, rows)

    async def save(self, key: SessionKey, session: Session, also: Entries | None = None) -> None:
        known = self._cache.get(key.pk) or await self._catch_up(key.pk, None)
        if known.session.version != session.saved:
            raise ClashError
        commit = Commit(known, session, also.record if also else None)
        packed = commit.pack() if commit.is_quick else await asyncio.to_thread(commit.pack)
        row = {"session": key.pk, "base": session.saved, "at": time.time()} | packed.columns
        await self._appender.append(row, also, packed.detail, packed.snapshot, listing_of(session))
        session.mark_saved()
        self._keep(key.pk, packed.once_saved())

    async def mark(self, key: SessionKey | None, anchors: Sequence[str]) -> None:
        if anchors:
            await self._appender.mark(key.pk if key else None, anchors)

    async def turns(self, key: SessionKey, *, last_only: bool = False) -> list[TurnRecord]:
        last = (
            turns.c.seq
            == select(func.max(turns.c.seq)).where(turns.c.session == key.pk).correlate(None).scalar_subquery()
        )
        found = await read_records(self._database, key.pk, last if last_only else true())
        return await asyncio.to_thread(
            sorted, (record for attempts in found for record in attempts), key=attrgetter("seq")
        )

    async def _catch_up(self, pk: int, known: Folded | None) -> Folded:
        known = known or await self._snapshot(pk) or Folded(Session())
        async with self._database.reading() as connection:
            rows = (await connection.execute(_SINCE, {"pk": pk, "version": known.session.version})).all()
        if rows:
            quick = _is_quick(rows)
            known, moved = unpack_more(known, rows) if quick else await asyncio.to_thread(unpack_more, known, rows)
            if moved:
                log = [entry for entry in await self.log(SessionKey(pk, "")) if entry.seq <= moved]
                known = replace(known, session=await asyncio.to_thread(replay, log))
        self._keep(pk, known)
        return known

    async def _snapshot(self, pk: int) -> Folded | None:
        async with self._database.reading() as connection:
            state = await connection.scalar(_SNAPSHOT, {"pk": pk})
            texts = (await connection.execute(_TEXTS, {"pk": pk})).all() if state else ()
        return await asyncio.to_thread(codec.decode_snapshot, state, texts) if state else None

    def _keep(self, pk: int, known: Folded) -> None:
        there = self._cache.get(pk)
        if there is None or there.session.version < known.session.version:
            self._cache[pk] = known


def _is_quick(rows: Sequence[Row[Any]]) -> bool:
    """Whether unpacking them is too little work to be worth a thread."""
    return len(rows) < _QUICK_ROWS and sum(len(column or "") for row in rows for column in row) < _QUICK_BYTES


def _weight(known: Folded) -> int:
    size = _ENTRY_BYTES + known.size + known.texts.size + _LINK_BYTES * len(known.links)
    return min(size + sum(map(len, known.last_brief)), CACHE_BYTES)

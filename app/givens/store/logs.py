"""Read and append sessions' logs. Recent sessions are kept in memory, and checked against the log on each use."""

import time
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache
from sqlalchemy import bindparam, select

from givens.core.ledger.events import Entry
from givens.core.ledger.session import Session, replay
from givens.core.text.jsontext import loads
from givens.service.errors import ClashError
from givens.service.ports import Entries, SessionKey
from givens.service.records import TurnRecord
from givens.store import codec, deltas
from givens.store.appending import Appender
from givens.store.codec import Folded
from givens.store.database import Database
from givens.store.report_columns import LATE, with_late
from givens.store.tables import commits, snapshots, turns

CACHE_BYTES = 24 * 2**20
"""Counted as the size of the stored text. The objects take a few times that."""
_ENTRY_BYTES = 10_000
_LINK_BYTES = 30
# A snapshot is rewritten each time the log has grown by a quarter, so writing them costs a fixed amount per event.
_SNAPSHOT_GROWTH = 1.25
_SNAPSHOT_EVENTS = 100

_SINCE = (
    select(commits.c.events, commits.c.links)
    .where(commits.c.session == bindparam("pk"), commits.c.base >= bindparam("version"))
    .order_by(commits.c.base)
)
_LINKS = (
    select(commits.c.links)
    .where(commits.c.session == bindparam("pk"), commits.c.links.is_not(None))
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
        texts, _ = deltas.restore_all([row.events for row in rows])
        return [entry for text in texts for entry in codec.decode_entries(text)]

    async def save(self, key: SessionKey, session: Session, also: Entries | None = None) -> None:
        known = self._cache.get(key.pk) or await self._catch_up(key.pk, None)
        if known.session.version != session.saved:
            raise ClashError
        record = also.record if also else None
        detail, new_links = codec.encode_record(record, known.links) if record else ("", {})
        events, links = codec.encode(session.unsaved), codec.encode(new_links) if new_links else None
        last_events, last_links = known.last_brief
        if record and record.decision.action == "restart":
            events, last_events = deltas.shrink(events, last_events)
            links, last_links = deltas.shrink(links, last_links) if links else (None, last_links)
        commit = {"session": key.pk, "base": session.saved, "at": time.time(), "events": events, "links": links}

        saved = session.copy()
        saved.mark_saved()
        now = replace(
            known,
            session=saved,
            links=known.links.union(new_links) if new_links else known.links,
            last_brief=(last_events, last_links),
            size=known.size + len(events),
        )
        snapshot = None
        if saved.version >= known.snapshot_at * _SNAPSHOT_GROWTH + _SNAPSHOT_EVENTS:
            now = replace(now, snapshot_at=saved.version)
            snapshot = {"version": saved.version, "state": codec.encode_snapshot(now)}
        await self._appender.append(commit, also, detail, snapshot)
        session.mark_saved()
        self._keep(key.pk, now)

    async def mark(self, key: SessionKey, anchors: Sequence[str]) -> None:
        if anchors:
            await self._appender.mark(key.pk, anchors)

    async def turns(self, key: SessionKey, *, last_only: bool = False) -> list[TurnRecord]:
        query = select(turns.c.detail, *turns.c[LATE]).where(turns.c.session == key.pk)
        query = query.order_by(turns.c.seq.desc()).limit(1) if last_only else query.order_by(turns.c.seq)
        async with self._database.reading() as connection:
            rows = (await connection.execute(query)).all()
            stored = list(await connection.scalars(_LINKS, {"pk": key.pk}))
        links = {name: link for text in deltas.restore_all(stored)[0] for name, link in loads(text).items()}
        # With no links, the session was erased between the two queries.
        return [with_late(codec.decode_record(row.detail, links), row) for row in rows] if links else []

    async def _catch_up(self, pk: int, known: Folded | None) -> Folded:
        async with self._database.reading() as connection:
            if known is None:
                state = await connection.scalar(_SNAPSHOT, {"pk": pk})
                known = (codec.decode_snapshot(state) if state else None) or Folded(Session())
            rows = (await connection.execute(_SINCE, {"pk": pk, "version": known.session.version})).all()
        if rows:
            events, last_events = deltas.restore_all([row.events for row in rows], known.last_brief[0])
            links, last_links = deltas.restore_all([row.links for row in rows if row.links], known.last_brief[1])
            session = known.session.copy()
            entries = [entry for text in events for entry in codec.decode_entries(text)]
            if not all(map(session.advance, entries)):
                log = await self.log(SessionKey(pk, ""))
                session = replay([entry for entry in log if entry.seq <= entries[-1].seq])
            known = replace(
                known,
                session=session,
                links=known.links.union(*map(loads, links)),
                last_brief=(last_events, last_links),
                size=known.size + sum(len(row.events) for row in rows),
            )
        self._keep(pk, known)
        return known

    def _keep(self, pk: int, known: Folded) -> None:
        there = self._cache.get(pk)
        if there is None or there.session.version < known.session.version:
            self._cache[pk] = known


def _weight(known: Folded) -> int:
    size = _ENTRY_BYTES + known.size + _LINK_BYTES * len(known.links) + sum(map(len, known.last_brief))
    return min(size, CACHE_BYTES)

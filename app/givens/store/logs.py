"""Read and append sessions' logs. Recent sessions are kept in memory, and checked against the log on each use."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from sqlalchemy import bindparam, case, func, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from givens.core.events import Entry
from givens.core.jsontext import loads, printable
from givens.core.session import Session, replay
from givens.service.errors import ClashError
from givens.service.ports import Entries, SessionKey
from givens.service.records import TurnRecord
from givens.store import codec, tables
from givens.store.database import Database
from givens.store.report_columns import report_columns

CACHE_BYTES = 24 * 2**20
"""Counted as the size of the stored text. The objects take a few times that."""
_ENTRY_BYTES = 10_000
# A snapshot is rewritten each time the log has grown by a quarter, so writing them costs a fixed amount per event.
_SNAPSHOT_GROWTH = 1.25
_SNAPSHOT_EVENTS = 100

_commits, _sessions, _snapshots, _turns = tables.commits, tables.sessions, tables.snapshots, tables.turns
_SINCE = (
    select(_commits.c.events, _commits.c.links)
    .where(_commits.c.session == bindparam("pk"), _commits.c.base >= bindparam("version"))
    .order_by(_commits.c.base)
)
_SNAPSHOT = select(_snapshots.c.state).where(_snapshots.c.session == bindparam("pk"))
_COUNTERS = ("turns", "blocks", "restarts", "degraded")
_TOUCH = (
    update(_sessions)
    .where(_sessions.c.pk == bindparam("key"))
    .values({name: _sessions.c[name] + bindparam(f"more_{name}") for name in _COUNTERS})
    .returning(_sessions.c.tenant, _sessions.c.owner)
)
_APPEND, _ADD_TURN = insert(_commits), insert(_turns)


@dataclass(frozen=True, slots=True)
class _Known:
    """Never changed once it is in the cache."""

    session: Session
    links: frozenset[str] = frozenset()
    snapshot_at: int = 0
    size: int = _ENTRY_BYTES


class Logs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: LRUCache[int, _Known] = LRUCache(CACHE_BYTES, getsizeof=lambda known: min(known.size, CACHE_BYTES))
        anchor, snapshot = database.upsert(tables.anchors), database.upsert(_snapshots)
        same = tables.anchors.c.session.is_not_distinct_from(anchor.excluded.session)
        self._add_anchor = anchor.on_conflict_do_update(
            index_elements=["key"],
            set_={
                "shared": or_(tables.anchors.c.shared, ~same),
                "node": case(
                    (same, func.coalesce(anchor.excluded.node, tables.anchors.c.node)), else_=tables.anchors.c.node
                ),
            },
        )
        self._set_snapshot = snapshot.on_conflict_do_update(
            index_elements=["session"], set_={"version": snapshot.excluded.version, "state": snapshot.excluded.state}
        )

    def cached(self, pk: int) -> Session | None:
        known = self._cache.get(pk)
        return known.session if known else None

    def forget(self, pk: int) -> None:
        self._cache.pop(pk, None)

    def created(self, pk: int) -> None:
        self._cache.setdefault(pk, _Known(Session()))

    async def load(self, key: SessionKey, *, fresh: bool = True) -> Session:
        known = self._cache.get(key.pk)
        if fresh or known is None:
            known = await self._catch_up(key.pk, known)
        return known.session.copy()

    async def log(self, key: SessionKey) -> list[Entry]:
        async with self._database.reading() as connection:
            rows = (await connection.execute(_SINCE, {"pk": key.pk, "version": 0})).all()
        return [entry for row in rows for entry in codec.decode_entries(row.events)]

    async def save(self, key: SessionKey, session: Session, also: Entries | None = None) -> None:
        known = self._cache.get(key.pk) or await self._catch_up(key.pk, None)
        base = session.saved
        if known.session.version != base:
            raise ClashError
        record = also.record if also else None
        detail, links = codec.encode_record(record, known.links) if record else ("", {})
        events, new_links = codec.encode(session.unsaved), codec.encode(links) if links else None
        commit = {"session": key.pk, "base": base, "at": time.time(), "events": events, "links": new_links}

        saved = session.copy()
        saved.mark_saved()
        size = known.size + len(events) + 100 * len(links)
        now = _Known(saved, known.links.union(links) if links else known.links, known.snapshot_at, size)
        due = also is not None and saved.version >= known.snapshot_at * _SNAPSHOT_GROWTH + _SNAPSHOT_EVENTS
        async with self._database.writing(atomic=also is not None) as connection:
            await connection.execute(_APPEND, commit)
            if also:
                await self._write_beside(connection, key, also, detail)
            if due:
                state = codec.encode_snapshot(saved, now.links)
                await connection.execute(
                    self._set_snapshot, {"session": key.pk, "version": saved.version, "state": state}
                )
        session.mark_saved()
        self._keep(key.pk, replace(now, snapshot_at=saved.version) if due else now)

    async def mark(self, key: SessionKey, anchors: Sequence[str]) -> None:
        if anchors:
            async with self._database.writing() as connection:
                await self._anchor(connection, key, [(anchor, None) for anchor in anchors])

    async def turns(self, key: SessionKey, *, last_only: bool = False) -> list[TurnRecord]:
        query = select(_turns.c.detail, _turns.c.tokens_analyst).where(_turns.c.session == key.pk)
        query = query.order_by(_turns.c.seq.desc()).limit(1) if last_only else query.order_by(_turns.c.seq)
        async with self._database.reading() as connection:
            rows = (await connection.execute(query)).all()
            stored = await connection.scalars(select(_commits.c.links).where(_commits.c.session == key.pk))
            links = {name: link for text in stored if text for name, link in loads(text).items()}
        # With no links, the session was erased between the two queries.
        return [codec.decode_record(row.detail, links, row.tokens_analyst) for row in rows] if links else []

    async def _catch_up(self, pk: int, known: _Known | None) -> _Known:
        async with self._database.reading() as connection:
            if known is None:
                state = await connection.scalar(_SNAPSHOT, {"pk": pk})
                snapshot = codec.decode_snapshot(state) if state else None
                known = _Known(Session())
                if snapshot:
                    known = _Known(snapshot[0], frozenset(snapshot[1]), snapshot[0].version, _ENTRY_BYTES + len(state))
            rows = (await connection.execute(_SINCE, {"pk": pk, "version": known.session.version})).all()
        if rows:
            session = known.session.copy()
            entries = [entry for row in rows for entry in codec.decode_entries(row.events)]
            if not all(map(session.advance, entries)):
                log = await self.log(SessionKey(pk, ""))
                session = replay([entry for entry in log if entry.seq <= entries[-1].seq])
            links = known.links.union(*(loads(row.links) for row in rows if row.links))
            known = _Known(session, links, known.snapshot_at, known.size + sum(len(row.events) for row in rows))
        self._keep(pk, known)
        return known

    def _keep(self, pk: int, known: _Known) -> None:
        there = self._cache.get(pk)
        if there is None or there.session.version < known.session.version:
            self._cache[pk] = known

    async def _write_beside(self, connection: AsyncConnection, key: SessionKey, also: Entries, detail: str) -> None:
        record = also.record
        counted = record.counted if record else ()
        marks = {"turns": "turn", "blocks": "block", "restarts": "restart", "degraded": "degraded"}
        touch: dict[str, Any] = {f"more_{name}": int(mark in counted) for name, mark in marks.items()}
        touch |= {"key": key.pk, "updated_at": time.time()} | ({"title": also.title} if also.title else {})
        tenant, owner = (await connection.execute(_TOUCH, touch)).one()
        if record:
            await connection.execute(
                _ADD_TURN, _turn_row(record) | {"session": key.pk, "tenant": tenant, "owner": owner, "detail": detail}
            )
        await self._anchor(connection, key, also.anchors)

    async def _anchor(
        self, connection: AsyncConnection, key: SessionKey, anchors: Sequence[tuple[str, int | None]]
    ) -> None:
        # In one order everywhere, so that two sessions with the same history cannot deadlock.
        rows = [
            {"key": name, "session": key.pk, "node": node, "shared": False}
            for name, node in sorted(dict(anchors).items())
        ]
        if rows:
            await connection.execute(self._add_anchor, rows)


def _turn_row(record: TurnRecord) -> dict[str, Any]:
    return {
        "seq": record.seq,
        "at": record.at,
        "mode": record.mode,
        "action": record.decision.action,
        "reason": record.decision.reason,
        "model": printable(record.model),
        "profile": record.profile,
        "counts_turn": "turn" in record.counted,
        "counts_action": any(mark.endswith(record.decision.action) for mark in record.counted),
        "counts_degraded": "degraded" in record.counted,
        "tokens_received": record.tokens.received,
        "tokens_sent": record.tokens.sent,
        "tokens_analyst": record.tokens.analyst,
        "added_ms": record.added_ms,
    } | report_columns(record)

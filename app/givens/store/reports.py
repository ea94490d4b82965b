"""Lists of sessions, and counts over their turns."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Executable, Row, Subquery, func, select, tuple_, update

from givens.service.errors import RefusedError, not_found
from givens.service.ports import Caller, SessionKey
from givens.service.records import SessionRow
from givens.service.reports.queries import Scope, Search, Verdict
from givens.service.reports.statistics import Group, Question, Stats, summarise
from givens.store.database import Database
from givens.store.searching import BLOCK, RARE, ending_of, of_kind, requests_in, sessions_matching, visible
from givens.store.tables import COUNTS, sessions, turns
from givens.store.tallies import DAY, HOUR, Tallies, bucket

__all__ = ["SqlReports", "visible"]

BLOCKS_FOR_QUESTIONS = 10_000
"""Questions are users' text and rarely alike, so they are not tallied. The commonest are those of the latest blocks."""
_STEPS = (60, 300, HOUR, 6 * HOUR, DAY, 7 * DAY)
_MAX_POINTS = 100
_SECONDS = 30
_SERIES = ("turns", "actions", "degraded")


class SqlReports:
    def __init__(self, database: Database) -> None:
        self._database, self._tallies = database, Tallies(database)
        # Reports share the pool with the proxy's requests, and must not drain it.
        self._slots = asyncio.Semaphore(3)

    async def row(self, key: SessionKey) -> SessionRow:
        rows = await self._all(select(sessions).where(sessions.c.pk == key.pk))
        if not rows:
            raise not_found("session")
        return _session_row(rows[0])

    async def sessions(
        self, caller: Caller, search: Search, after: str | None, limit: int
    ) -> tuple[list[SessionRow], str | None]:
        query = select(sessions).where(*sessions_matching(caller, search))
        if after:
            query = query.where(tuple_(sessions.c.updated_at, sessions.c.pk) < _cursor(after))
        rows = await self._all(query.order_by(sessions.c.updated_at.desc(), sessions.c.pk.desc()).limit(limit + 1))
        last = rows[limit - 1] if len(rows) > limit else None
        return [_session_row(row) for row in rows[:limit]], f"{last.updated_at!r}_{last.pk}" if last else None

    async def stats(self, caller: Caller, scope: Scope) -> Stats:
        ready, now = await self._tallies.catch_up(), time.time()
        since, until = max(scope.since or 0, 0), now + DAY if scope.until is None else scope.until
        length = min(until, now) - since
        step = next((step for step in _STEPS if length <= step * _MAX_POINTS), _STEPS[-1]) if since else DAY

        def grouped(rows: Subquery, counts: Sequence[str], *more: Any) -> Executable:
            keys = (rows.c.mode, rows.c.action, rows.c.reason, *more)
            sums = (func.sum(rows.c[name]) for name in counts)
            return select(*keys, *sums).where(*visible(rows, caller), *of_kind(rows, scope)).group_by(*keys)

        whole = self._tallies.within(since, until, ready, (DAY, HOUR), COUNTS)
        timed = self._tallies.within(since, until, ready, [span for span in (DAY, HOUR) if span <= step], _SERIES)
        totals, series, asked, count = await asyncio.gather(
            self._all(grouped(whole, COUNTS, whole.c.model, whole.c.profile)),
            self._all(grouped(timed, _SERIES, bucket(timed.c.start, step))),
            self._all(_questions(caller, scope)),
            self._count_sessions(caller, scope),
        )
        return summarise(
            count,
            [_group(row, COUNTS, model=row.model, profile=row.profile) for row in totals],
            [_group(row, _SERIES, start=row[3]) for row in series],
            step,
            [Question(text or "", blocks, needless) for text, blocks, needless in asked],
        )

    async def samples(self, caller: Caller, scope: Scope, limit: int) -> list[tuple[SessionKey, int]]:
        query = select(sessions.c.pk, sessions.c.id, turns.c.seq).join_from(turns, sessions)
        query = query.where(*requests_in(caller, scope), RARE, turns.c.sampled).order_by(turns.c.at.desc())
        return [(SessionKey(row.pk, row.id), row.seq) for row in await self._all(query.limit(limit))]

    async def verdicts(self, key: SessionKey) -> dict[int, Verdict]:
        query = select(turns.c.node, turns.c.at, turns.c.ending, turns.c.needless)
        # Of a block that was repeated, the first is the one that counts.
        rows = await self._all(query.where(turns.c.session == key.pk, BLOCK).order_by(turns.c.seq.desc()))
        return {row.node: Verdict(ending_of(row.ending, row.at), row.needless) for row in rows}

    async def mark_needless(self, key: SessionKey, node: int, needless: bool) -> bool:
        change = update(turns).where(turns.c.session == key.pk, turns.c.node == node, BLOCK).values(needless=needless)
        async with self._database.writing(atomic=False) as connection:
            return (await connection.execute(change)).rowcount > 0

    async def catch_up(self) -> None:
        await self._tallies.catch_up()

    async def _count_sessions(self, caller: Caller, scope: Scope) -> int | None:
        if of_kind(turns, scope):
            # Sessions cannot be summed from tallies, and this would read every turn in the range.
            return None
        rows = await self._all(
            select(func.count()).where(*sessions_matching(caller, Search(scope)), sessions.c.turns > 0)
        )
        return int(rows[0][0])

    async def _all(self, query: Executable) -> Sequence[Row[Any]]:
        async with self._slots, self._database.reading(_SECONDS) as connection:
            return (await connection.execute(query)).all()


def _questions(caller: Caller, scope: Scope) -> Executable:
    blocks = select(turns.c.questions, turns.c.needless).where(*requests_in(caller, scope), BLOCK)
    blocks = blocks.where(turns.c.mode == "enforce", turns.c.counts_action)
    latest = blocks.order_by(turns.c.at.desc()).limit(BLOCKS_FOR_QUESTIONS).subquery()
    return select(latest.c.questions, func.count(), func.count().filter(latest.c.needless)).group_by(latest.c.questions)


def _group(row: Row[Any], counts: Sequence[str], **more: Any) -> Group:
    return Group(row.mode, row.action, row.reason, dict(zip(counts, row[-len(counts) :], strict=True)), **more)


def _cursor(after: str) -> tuple[float, int]:
    try:
        at, pk = after.split("_")
        if math.isfinite(float(at)):
            return float(at), min(abs(int(pk)), 2**62)
    except ValueError:
        pass
    raise RefusedError(422, "invalid_value", "`after` must be the `next` of an earlier page.", "after")


def _session_row(row: Row[Any]) -> SessionRow:
    return SessionRow(
        row.id, row.created_at, row.updated_at, row.title, row.turns, row.blocks, row.restarts, row.degraded
    )

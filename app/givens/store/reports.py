"""Lists of sessions, and counts over their turns."""

import asyncio
import math
import time
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Executable, Row, Select, Subquery, and_, func, or_, select, text, tuple_, update

from givens.core.text.jsontext import loads, printable
from givens.service.cost.bill import Bill, Charge, Spending, add_up, charge_of
from givens.service.cost.prices import Prices
from givens.service.errors import RefusedError, not_found
from givens.service.ids import ref_for
from givens.service.ports import Caller, SessionKey
from givens.service.records import SessionRow, TurnRecord, Usage
from givens.service.reports.queries import Scope, Search, Verdict, Verdicts
from givens.service.reports.statistics import ABANDONED_AFTER, AnalystFailure, Group, Question, Stats, summarise
from givens.store.database import Database
from givens.store.records import StoredRecords, read_records
from givens.store.report_columns import analyst_usage
from givens.store.searching import BLOCK, ending_of, of_kind, requests_in, sessions_matching, visible
from givens.store.tables import (
    BILL_COUNTS,
    COUNTS,
    FITS_INDEX,
    IS_ASKING,
    IS_FAILURE,
    IS_SAMPLE,
    IS_UNMET,
    sessions,
    turns,
)
from givens.store.tallies import DAY, HOUR, Tallies, bucket

BLOCKS_FOR_QUESTIONS = 10_000
"""Questions are users' text and rarely alike, so they are not tallied. The commonest are those of the latest blocks."""
_STEPS = (60, 300, HOUR, 6 * HOUR, DAY, 7 * DAY)
_MAX_POINTS = 100
_MOST_FIELDS = 20
_SECONDS = 30
_MODELS = ("model", "routed_to", "analyst_model")
_SERIES = ("turns", "actions", "degraded", "reminded")


class SqlReports:
    def __init__(self, database: Database, prices: Prices | None = None) -> None:
        self._database, self._tallies, self._prices = database, Tallies(database), prices or Prices()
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
            return _grouped(rows, counts, *more).where(*visible(rows, caller), *of_kind(rows, scope))

        whole = self._tallies.within(since, until, ready, (DAY, HOUR), COUNTS)
        timed = self._tallies.within(since, until, ready, [span for span in (DAY, HOUR) if span <= step], _SERIES)
        totals, series, asked, unmet, count, failure = await asyncio.gather(
            self._all(grouped(whole, COUNTS, whole.c.profile, *whole.c[_MODELS])),
            self._all(grouped(timed, _SERIES, bucket(timed.c.start, step))),
            self._all(_questions(caller, scope, self._database.is_sqlite)),
            self._all(_unmet(caller, scope)),
            self._count_sessions(caller, scope),
            self._last_failure(caller, scope),
        )
        return summarise(
            count,
            [_group(row, COUNTS, model=row.model, profile=row.profile) for row in totals],
            [_group(row, _SERIES, start=row[3]) for row in series],
            step,
            [Question(lines or "", blocks, needless) for lines, blocks, needless in asked],
            self._bill(totals),
            failure,
            [Question(lines, replies, 0) for lines, replies in unmet],
            self._second_tries(totals),
        )

    async def bill(self, key: SessionKey) -> Bill:
        rows = self._tallies.facts(BILL_COUNTS).where(turns.c.session == key.pk).subquery()
        return self._bill(await self._all(_grouped(rows, BILL_COUNTS, *rows.c[_MODELS])))

    async def intakes(self, caller: Caller, since: float) -> dict[str, int]:
        field, used = sessions.c.missing_field, sessions.c.updated_at
        ended = or_(field == "", and_(field.is_not(None), sessions.c.turns > 0, used < time.time() - ABANDONED_AFTER))
        query = select(field, func.count().label("sessions")).where(*visible(sessions, caller), used >= since, ended)
        rows = await self._all(query.group_by(field).order_by(func.count().desc()).limit(_MOST_FIELDS))
        return {row.missing_field: row.sessions for row in rows}

    async def last_profile(self, key: SessionKey) -> str | None:
        query = select(turns.c.profile).where(turns.c.session == key.pk).order_by(turns.c.seq.desc()).limit(1)
        async with self._database.reading() as connection:
            profile: str | None = await connection.scalar(query)
        return profile

    async def samples(self, caller: Caller, scope: Scope, limit: int) -> list[tuple[SessionKey, TurnRecord]]:
        query = select(sessions.c.pk, sessions.c.id, turns.c.seq).join_from(turns, sessions)
        query = query.where(*requests_in(caller, scope), text(IS_SAMPLE)).order_by(turns.c.at.desc())
        return [
            (SessionKey(row.pk, row.id), record)
            for row in await self._all(query.limit(limit))
            for [record] in await self._records(row.pk, turns.c.seq == row.seq)
        ]

    async def decisions(
        self, key: SessionKey, after: int = 0, limit: int | None = None, *, messages: bool = True
    ) -> StoredRecords:
        later = turns.c.node > after
        nodes = select(turns.c.node).where(turns.c.session == key.pk, later).distinct().order_by(turns.c.node)
        which = later if limit is None else turns.c.node.in_(nodes.limit(limit).correlate(None))
        return await self._records(key.pk, which, messages=messages)

    async def verdicts(self, key: SessionKey) -> Verdicts:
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

    async def _records(self, pk: int, which: ColumnElement[bool], *, messages: bool = True) -> StoredRecords:
        async with self._slots:
            return await read_records(self._database, pk, which, messages=messages)

    def _bill(self, rows: Sequence[Row[Any]]) -> Bill:
        return add_up([_spending(row) for row in rows], self._prices)

    def _second_tries(self, rows: Sequence[Row[Any]]) -> Charge:
        sums = attrgetter("second_tries", "repair_prompt", "repair_cached", "repair_completion")
        return charge_of([(row.routed_to or row.model, Usage(*map(round, sums(row)))) for row in rows], self._prices)

    async def _last_failure(self, caller: Caller, scope: Scope) -> AnalystFailure | None:
        query = select(sessions.c.pk, sessions.c.id, *turns.c["at", "degraded", "failure", "analyst_model"])
        query = query.join_from(turns, sessions).where(*requests_in(caller, scope), text(IS_FAILURE))
        rows = await self._all(query.order_by(turns.c.at.desc()).limit(1))
        return _failure(rows[0]) if rows else None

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


def _grouped(rows: Subquery, counts: Sequence[str], *more: Any) -> Select[Any]:
    keys = (rows.c.mode, rows.c.action, rows.c.reason, *more)
    return select(*keys, *(func.sum(rows.c[name]).label(name) for name in counts)).group_by(*keys)


def _spending(row: Row[Any]) -> Spending:
    answer = Usage(*map(round, (row.answers, row.answer_prompt, row.answer_cached, row.answer_completion)))
    restarted, direct = (row.mode, row.action) == ("enforce", "restart"), (row.direct_calls, row.direct_prompt)
    analyst = analyst_usage(row._mapping)
    return Spending(row.model, row.routed_to, row.analyst_model, restarted, answer, analyst, *map(round, direct))


def _failure(row: Row[Any]) -> AnalystFailure:
    detail = printable(loads(row.failure))
    return AnalystFailure(row.at, row.degraded, detail, row.analyst_model, row.id, ref_for(row.pk, row.id))


def _questions(caller: Caller, scope: Scope, is_sqlite: bool) -> Executable:
    blocks = select(turns.c.questions, turns.c.needless).where(*requests_in(caller, scope), text(IS_ASKING))
    blocks = blocks if is_sqlite else blocks.where(text(FITS_INDEX))
    latest = blocks.order_by(turns.c.at.desc()).limit(BLOCKS_FOR_QUESTIONS).subquery()
    return select(latest.c.questions, func.count(), func.count().filter(latest.c.needless)).group_by(latest.c.questions)


def _unmet(caller: Caller, scope: Scope) -> Executable:
    replies = select(turns.c.unmet).where(*requests_in(caller, scope), text(IS_UNMET))
    latest = replies.order_by(turns.c.at.desc()).limit(BLOCKS_FOR_QUESTIONS).subquery()
    return select(latest.c.unmet, func.count()).group_by(latest.c.unmet)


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
    counts = (row.turns, row.blocks, row.restarts, row.degraded, row.reminders)
    return SessionRow(row.id, row.created_at, row.updated_at, row.title, *counts, ref_for(row.pk, row.id))

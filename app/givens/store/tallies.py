"""Sums of `turns` by hour and by day, so that a report over a long range reads few rows.

No request writes them. An hour is summed once it is over, and again whenever a trigger has noted it in `stale_hours`.
A report takes whole days and hours from `tallies`, and the ragged ends of its range from `turns`.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    Subquery,
    and_,
    case,
    cast,
    delete,
    false,
    func,
    insert,
    literal_column,
    or_,
    select,
    union_all,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from givens.service.reports.statistics import ABANDONED_AFTER
from givens.store.database import Database
from givens.store.tables import COUNTS, LATENCY_BOUNDS, stale_hours, tallied, tallies, turns

HOUR, DAY = 3600, 86400
DIMENSIONS = ("tenant", "owner", "mode", "action", "reason", "model", "profile", "routed_to", "analyst_model")
_SECONDS_FOR_A_DAY = 120
_STATE = select(tallied.c.until, select(func.min(stale_hours.c.start)).scalar_subquery())


class Tallies:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Postgres rounds when it casts.
        self._second = cast(turns.c.at if database.is_sqlite else func.floor(turns.c.at), BigInteger)

    async def catch_up(self) -> int:
        """Returns the time before which every hour is tallied. One transaction covers a day at most."""
        closed = _down(time.time() - ABANDONED_AFTER, HOUR)
        while True:
            async with self._database.reading() as connection:
                until, stale = (await connection.execute(_STATE)).one()
            if until >= closed and stale is None:
                return int(until)
            async with self._database.writing(seconds=_SECONDS_FOR_A_DAY) as connection:
                # This write is the lock that keeps workers from summing the same hour twice.
                await connection.execute(update(tallied).values(until=tallied.c.until))
                until, stale = (await connection.execute(_STATE)).one()
                if stale is not None:
                    await self._mend(connection, _down(stale, DAY), until)
                elif until < closed:
                    await self._advance(connection, until, closed)

    def within(self, since: float, until: float, ready: int, spans: Sequence[int], counts: Sequence[str]) -> Subquery:
        """Rows with `start`, the dimensions and `counts`, which together cover the range exactly once."""
        pieces = list(_cover(since, min(until, ready), spans))
        raw = [(start, end) for span, start, end in pieces if not span] + [(max(since, ready), until)]
        summed = (
            and_(tallies.c.span == span, tallies.c.start >= int(start), tallies.c.start < int(end))
            for span, start, end in pieces
            if span
        )
        return union_all(
            select(*(tallies.c[name] for name in ("start", *DIMENSIONS, *counts))).where(or_(false(), *summed)),
            *(self._facts(start, end, counts) for start, end in raw if start < end),
        ).subquery()

    async def _advance(self, connection: AsyncConnection, until: int, closed: int) -> None:
        first = await connection.scalar(select(func.min(turns.c.at)).where(turns.c.at >= until))
        if first is not None and first < closed:
            day = _down(first, DAY)
            closed = min(closed, day + DAY)
            await self._sum_hours(connection, _down(first, HOUR), closed)
            await self._sum_day(connection, day)
        await connection.execute(update(tallied).values(until=closed))

    async def _mend(self, connection: AsyncConnection, day: int, until: int) -> None:
        # The notes go first: a change that the sums below miss then still has its note.
        notes = delete(stale_hours).where(stale_hours.c.start >= day, stale_hours.c.start < day + DAY)
        hours = {hour for hour in await connection.scalars(notes.returning(stale_hours.c.start)) if hour < until}
        for hour in hours:
            await self._sum_hours(connection, hour, hour + HOUR)
        if hours:
            await self._sum_day(connection, day)

    async def _sum_hours(self, connection: AsyncConnection, start: int, end: int) -> None:
        await _replace(connection, HOUR, start, end, self._facts(start, end, COUNTS).subquery())

    async def _sum_day(self, connection: AsyncConnection, day: int) -> None:
        hours = select(tallies).where(tallies.c.span == HOUR, tallies.c.start >= day, tallies.c.start < day + DAY)
        await _replace(connection, DAY, day, day + DAY, hours.subquery())

    def _facts(self, start: float, end: float, counts: Sequence[str]) -> Select[Any]:
        return self.facts(counts).where(turns.c.at >= float(start), turns.c.at < float(end))

    def facts(self, counts: Sequence[str]) -> Select[Any]:
        """Each request as a tally of its own."""
        c, one = turns.c, _number(1)
        unsettled = and_(c.action == "block", c.ending.is_(None), c.at < time.time() - ABANDONED_AFTER)
        flags: dict[str, ColumnElement[bool]] = {
            "turns": c.counts_turn,
            "actions": c.counts_action,
            "degraded": c.counts_degraded,
            "answered": c.counts_action & (c.ending == "answered"),
            "waived": c.counts_action & (c.ending == "waived"),
            "abandoned": c.counts_action & unsettled,
            "needless": c.counts_action & c.needless,
            "reminded": c.reminded,
            "waited": c.waited,
            "checked": c.broke.is_not(None),
            "broke": c.broke,
            "answers": c.answer_prompt > _number(0),
            "direct_calls": c.direct_prompt > _number(0),
        } | {f"within_{bound}": c.added_ms <= _number(bound) for bound in LATENCY_BOUNDS}
        values: dict[str, ColumnElement[Any]] = {"requests": one, "added_us": c.added_ms * _number(1000)}
        values |= {name: case((flag, one), else_=_number(0)) for name, flag in flags.items()}
        values["answers"] += case((c.repair_prompt > _number(0), one), else_=_number(0))
        return select(
            self._second.label("start"),
            *(c[name] for name in DIMENSIONS),
            *(values[name].label(name) if name in values else c[name] for name in counts),
        )


def bucket(start: ColumnElement[int], step: int) -> ColumnElement[int]:
    return start // _number(step) * _number(step)


async def _replace(connection: AsyncConnection, span: int, start: int, end: int, rows: Subquery) -> None:
    keys = [bucket(rows.c.start, span), *(rows.c[name] for name in DIMENSIONS)]
    sums = select(_number(span), *keys, *(func.sum(rows.c[name]) for name in COUNTS)).group_by(*keys)
    old = (tallies.c.span == span, tallies.c.start >= start, tallies.c.start < end)
    await connection.execute(delete(tallies).where(*old))
    await connection.execute(insert(tallies).from_select(["span", "start", *DIMENSIONS, *COUNTS], sums))


def _cover(start: float, end: float, spans: Sequence[int]) -> Iterator[tuple[int, float, float]]:
    """Cut a range into runs of whole spans, the longest first. What is left over has the span 0."""
    if start >= end:
        return
    if not spans:
        yield 0, start, end
        return
    span, *shorter = spans
    first, last = math.ceil(start / span) * span, _down(end, span)
    if first >= last:
        yield from _cover(start, end, shorter)
    else:
        yield from (*_cover(start, first, shorter), (span, first, last), *_cover(last, end, shorter))


def _down(moment: float, span: int) -> int:
    return int(moment // span) * span


def _number(value: int) -> ColumnElement[int]:
    """Not a parameter: Postgres could not tell that an expression is the same as the one in GROUP BY."""
    return literal_column(str(value), BigInteger)

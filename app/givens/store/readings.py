"""Add the analyst's later reading to a request's row, as `TurnRecord.with_reading` does to its record."""

from typing import Any

from sqlalchemy import BindParameter, and_, bindparam, func, or_, update

from givens.service.records import LateReading
from givens.store.database import Database
from givens.store.report_columns import reading_columns
from givens.store.tables import sessions, turns

_c = turns.c
_SUMS = ("tokens_analyst", "analyst_calls", "analyst_cached", "analyst_completion")


def _new(name: str) -> BindParameter[Any]:
    return bindparam(f"new_{name}", type_=_c[name].type)


_ROW = update(turns).where(_c.session == bindparam("pk"), _c.seq == bindparam("number"))
_ADD = _ROW.values(
    {name: _c[name] + _new(name) for name in _SUMS}
    | {name: func.coalesce(_new(name), _c[name]) for name in ("analyst_model", "breaches", "broke")}
    | {name: func.coalesce(_c[name], _new(name)) for name in ("degraded", "failure")}
)
_DEGRADE = _ROW.where(and_(_c.degraded.is_(None), or_(_c.counts_turn, _c.counts_action))).values(counts_degraded=True)
_COUNT = update(sessions).where(sessions.c.pk == bindparam("key")).values(degraded=sessions.c.degraded + bindparam("n"))


async def add_reading(database: Database, pk: int, seq: int, reading: LateReading) -> None:
    row = {"pk": pk, "number": seq}
    async with database.writing(atomic=bool(reading.degraded)) as connection:
        if reading.degraded:
            # The session's row is locked first, as erasure does, so that the two cannot deadlock.
            await connection.execute(_COUNT, {"key": pk, "n": 0})
            if (await connection.execute(_DEGRADE, row)).rowcount:
                await connection.execute(_COUNT, {"key": pk, "n": 1})
        await connection.execute(_ADD, row | {f"new_{name}": value for name, value in reading_columns(reading).items()})

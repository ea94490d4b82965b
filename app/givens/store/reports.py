"""Lists of sessions, and counts over their turns."""

from typing import Any

from sqlalchemy import ColumnElement, Row, Table, func, select, tuple_

from givens.service.errors import RefusedError, not_found
from givens.service.ports import UNCLAIMED, Caller, SessionKey
from givens.service.records import SessionRow, Stats
from givens.store.database import Database
from givens.store.tables import sessions, turns


class SqlReports:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def row(self, key: SessionKey) -> SessionRow:
        async with self._database.reading() as connection:
            row = (await connection.execute(select(sessions).where(sessions.c.pk == key.pk))).first()
        if row is None:
            raise not_found("session")
        return _session_row(row)

    async def sessions(self, caller: Caller, after: str | None, limit: int) -> tuple[list[SessionRow], str | None]:
        query = select(sessions).where(*visible(sessions, caller))
        if after:
            query = query.where(tuple_(sessions.c.updated_at, sessions.c.pk) < _cursor(after))
        query = query.order_by(sessions.c.updated_at.desc(), sessions.c.pk.desc()).limit(limit + 1)
        async with self._database.reading() as connection:
            rows = (await connection.execute(query)).all()
        last = rows[limit - 1] if len(rows) > limit else None
        return [_session_row(row) for row in rows[:limit]], f"{last.updated_at!r}_{last.pk}" if last else None

    async def stats(self, caller: Caller, since: float | None, until: float | None) -> Stats:
        within = visible(turns, caller)
        within += [turns.c.at >= since] if since is not None else []
        within += [turns.c.at < until] if until is not None else []
        flags = (turns.c.counts_turn, turns.c.counts_action, turns.c.counts_degraded)
        kinds = (turns.c.mode, turns.c.action, turns.c.reason)
        query = select(*kinds, *(func.count().filter(flag).label(flag.name) for flag in flags))
        async with self._database.reading() as connection:
            rows = (await connection.execute(query.where(*within).group_by(*kinds))).all()
            count = await connection.scalar(select(func.count(turns.c.session.distinct())).where(*within))

        def taken(mode: str, action: str) -> dict[str, int]:
            return {r.reason: r.counts_action for r in rows if (r.mode, r.action) == (mode, action) and r.counts_action}

        return Stats(
            sessions=count or 0,
            turns=sum(row.counts_turn for row in rows),
            blocks=sum(taken("enforce", "block").values()),
            restarts=sum(taken("enforce", "restart").values()),
            recaps=sum(taken("enforce", "recap").values()),
            degraded=sum(row.counts_degraded for row in rows),
            shadow_blocks=sum(taken("shadow", "block").values()),
            shadow_restarts=sum(taken("shadow", "restart").values()),
            restarts_by_reason=taken("enforce", "restart"),
        )


def visible(table: Table, caller: Caller) -> list[ColumnElement[bool]]:
    own = [] if caller.sees_all else [table.c.owner.in_([caller.owner, UNCLAIMED])]
    return [table.c.tenant == caller.tenant, *own]


def _cursor(after: str) -> tuple[float, int]:
    try:
        at, pk = after.split("_")
        return float(at), min(abs(int(pk)), 2**62)
    except ValueError:
        raise RefusedError(422, "invalid_value", "`after` must be the `next` of an earlier page.", "after") from None


def _session_row(row: Row[Any]) -> SessionRow:
    return SessionRow(
        row.id, row.created_at, row.updated_at, row.title, row.turns, row.blocks, row.restarts, row.degraded
    )

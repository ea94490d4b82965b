"""Write a commit, and all that belongs with it, or nothing."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, case, func, insert, or_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from givens.service.ports import Entries
from givens.store.database import Database
from givens.store.report_columns import report_columns
from givens.store.tables import anchors, commits, sessions, snapshots, turns

_COUNTERS = {"turns": "turn", "blocks": "block", "restarts": "restart", "degraded": "degraded", "reminders": "reminder"}
_TOUCH = (
    update(sessions)
    .where(sessions.c.pk == bindparam("key"))
    .values({name: sessions.c[name] + bindparam(f"more_{name}") for name in _COUNTERS})
    .returning(sessions.c.tenant, sessions.c.owner)
)
_APPEND, _ADD_TURN = insert(commits), insert(turns)


class Appender:
    def __init__(self, database: Database) -> None:
        self._database = database
        anchor, snapshot = database.upsert(anchors), database.upsert(snapshots)
        same = anchors.c.session.is_not_distinct_from(anchor.excluded.session)
        self._add_anchor = anchor.on_conflict_do_update(
            index_elements=["key"],
            set_={
                "shared": or_(anchors.c.shared, ~same),
                "node": case((same, func.coalesce(anchor.excluded.node, anchors.c.node)), else_=anchors.c.node),
            },
        )
        self._set_snapshot = snapshot.on_conflict_do_update(
            index_elements=["session"], set_={"version": snapshot.excluded.version, "state": snapshot.excluded.state}
        )

    async def append(
        self, commit: dict[str, Any], also: Entries | None, detail: str, snapshot: dict[str, Any] | None
    ) -> None:
        """`detail` is the encoded record."""
        pk = commit["session"]
        async with self._database.writing(atomic=bool(also or snapshot)) as connection:
            # The session's row is locked first, as erasure does, so that the two cannot deadlock.
            whose = await _touch(connection, pk, also) if also else {}
            await connection.execute(_APPEND, commit)
            if also and also.record:
                await connection.execute(
                    _ADD_TURN, report_columns(also.record) | whose | {"session": pk, "detail": detail}
                )
            if also:
                await self._anchor(connection, pk, also.anchors)
            if snapshot:
                await connection.execute(self._set_snapshot, snapshot | {"session": pk})

    async def mark(self, pk: int, names: Sequence[str]) -> None:
        async with self._database.writing() as connection:
            await self._anchor(connection, pk, [(name, None) for name in names])

    async def _anchor(self, connection: AsyncConnection, pk: int, nodes: Sequence[tuple[str, int | None]]) -> None:
        # In one order everywhere, so that two sessions with the same history cannot deadlock.
        rows = [
            {"key": name, "session": pk, "node": node, "shared": False} for name, node in sorted(dict(nodes).items())
        ]
        if rows:
            await connection.execute(self._add_anchor, rows)


async def _touch(connection: AsyncConnection, pk: int, also: Entries) -> dict[str, Any]:
    """The session's tenant and owner. Empty if it has been erased, in which case the commit will clash."""
    counted = also.record.counted if also.record else ()
    touch: dict[str, Any] = {f"more_{name}": int(mark in counted) for name, mark in _COUNTERS.items()}
    touch |= {"key": pk, "updated_at": time.time()} | ({"title": also.title} if also.title else {})
    return dict((await connection.execute(_TOUCH, touch)).mappings().first() or {})

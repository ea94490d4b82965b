"""Write a commit, and all that belongs with it, or nothing."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    Executable,
    Integer,
    Table,
    Text,
    bindparam,
    case,
    cast,
    false,
    func,
    insert,
    literal_column,
    or_,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from givens.core.text.jsontext import dumps, printable
from givens.service.ports import Entries
from givens.store.database import Database
from givens.store.listing import WITH_WORDS, Listing
from givens.store.outbox import rows_for
from givens.store.report_columns import report_columns
from givens.store.tables import anchors, commits, outbox, sessions, snapshots, turns

_COUNTERS = {"turns": "turn", "blocks": "block", "restarts": "restart", "degraded": "degraded", "reminders": "reminder"}
_TOUCH = (
    update(sessions)
    .where(sessions.c.pk == bindparam("key"))
    .values({name: sessions.c[name] + bindparam(f"more_{name}") for name in _COUNTERS})
    .values(keywords=WITH_WORDS)
    .returning(sessions.c.pk, sessions.c.tenant, sessions.c.owner)
)
_APPEND, _ADD_TURN, _ADD_WEBHOOK = insert(commits), insert(turns), insert(outbox)


class Appender:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._add_anchor, snapshot = _shared_on_conflict(database.upsert(anchors)), database.upsert(snapshots)
        self._set_snapshot = snapshot.on_conflict_do_update(
            index_elements=["session"], set_={"version": snapshot.excluded.version, "state": snapshot.excluded.state}
        )

    async def append(
        self,
        commit: dict[str, Any],
        also: Entries | None,
        detail: str,
        snapshot: dict[str, Any] | None,
        listing: Listing | None,
    ) -> None:
        """`detail` is the encoded record."""
        pk = commit["session"]
        touch = _touch(pk, also, listing)
        if (also or listing) and not (snapshot or (also and also.webhooks)) and not self._database.is_sqlite:
            turn = report_columns(also.record) | {"detail": detail} if also and also.record else {}
            await self._append_at_once(commit, turn, touch, also or Entries())
            return
        async with self._database.writing(atomic=bool(also or snapshot or listing)) as connection:
            # The session's row is locked first, as erasure does, so that the two cannot deadlock.
            touched = (await connection.execute(_TOUCH, touch)).first() if also or listing else None
            # If the session has been erased, the commit will clash.
            whose = {"tenant": touched.tenant, "owner": touched.owner} if touched else {}
            await connection.execute(_APPEND, commit)
            if also and also.record:
                await connection.execute(
                    _ADD_TURN, report_columns(also.record) | whose | {"session": pk, "detail": detail}
                )
            if also:
                await self._anchor(connection, pk, also.anchors)
            if also and also.webhooks:
                await connection.execute(_ADD_WEBHOOK, rows_for(pk, also.webhooks))
            if snapshot:
                await connection.execute(self._set_snapshot, snapshot | {"session": pk})

    async def _append_at_once(
        self, commit: dict[str, Any], turn: dict[str, Any], touch: dict[str, Any], also: Entries
    ) -> None:
        """Every response waits for this, so Postgres gets one statement in place of six."""
        nodes = dict(sorted(dict(also.anchors).items()))
        values = {f"commits_{name}": value for name, value in commit.items()}
        values |= {"turn": dumps(turn).decode()}
        values |= {f"sessions_{name}" if name in sessions.c else name: value for name, value in touch.items()}
        values |= {"anchor_keys": list(nodes), "anchor_nodes": list(nodes.values())}
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(_all_at_once(tuple(touch), tuple(commit), tuple(turn)), values)

    async def mark(self, pk: int | None, names: Sequence[str]) -> None:
        async with self._database.writing() as connection:
            await self._anchor(connection, pk, [(name, None) for name in names])

    async def _anchor(
        self, connection: AsyncConnection, pk: int | None, nodes: Sequence[tuple[str, int | None]]
    ) -> None:
        # In one order everywhere, so that two sessions with the same history cannot deadlock.
        rows = [
            {"key": name, "session": pk, "node": node, "shared": False} for name, node in sorted(dict(nodes).items())
        ]
        if rows:
            await connection.execute(self._add_anchor, rows)


def _touch(pk: int, also: Entries | None, listing: Listing | None) -> dict[str, Any]:
    counted = also.record.counted if also and also.record else ()
    touch: dict[str, Any] = {f"more_{name}": int(mark in counted) for name, mark in _COUNTERS.items()}
    touch |= {"key": pk, "words": ""} | ({"updated_at": time.time()} if also else {})
    touch |= {"title": listing.title, "words": listing.words} if listing else {}
    if also and also.missing_field is not None:
        touch["missing_field"] = printable(also.missing_field)
    return touch


def _shared_on_conflict(anchor: sqlite.Insert | postgresql.Insert) -> sqlite.Insert | postgresql.Insert:
    same = anchors.c.session.is_not_distinct_from(anchor.excluded.session)
    return anchor.on_conflict_do_update(
        index_elements=["key"],
        set_={
            "shared": or_(anchors.c.shared, ~same),
            "node": case((same, func.coalesce(anchor.excluded.node, anchors.c.node)), else_=anchors.c.node),
        },
    )


@cache
def _all_at_once(touch: tuple[str, ...], commit: tuple[str, ...], turn: tuple[str, ...]) -> Executable:
    """Each row takes its session from the update, which therefore runs first. An erased one is NULL, and clashes."""

    def given(table: Table, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: bindparam(f"{table.name}_{name}", type_=table.c[name].type) for name in names if name in table.c}

    touched = _TOUCH.values(given(sessions, touch)).cte("touched")
    pk, tenant, owner = (select(column).scalar_subquery() for column in touched.c)
    # As one value, since psycopg parses a statement of over 50 parameters or 4 kB anew each time.
    unpacked = func.json_populate_record(literal_column("NULL::turns"), cast(bindparam("turn", type_=Text), JSON))
    row = unpacked.table_valued(*turn, name="t")
    added = _ADD_TURN.from_select(["session", "tenant", "owner", *turn], select(pk, tenant, owner, *row.c))
    keys, nodes = bindparam("anchor_keys", type_=ARRAY(Text)), bindparam("anchor_nodes", type_=ARRAY(Integer))
    rows = select(func.unnest(keys), pk, func.unnest(nodes), false())
    anchored = _shared_on_conflict(postgresql.insert(anchors).from_select(["key", "session", "node", "shared"], rows))
    appended = _APPEND.values(given(commits, commit) | {"session": pk}).inline()
    return appended.add_cte(anchored.cte("anchored"), *([added.cte("added")] if turn else []))

"""The store: sessions by name and by hash. Their contents are in `logs.py`."""

import time
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache
from sqlalchemy import ColumnElement, bindparam, delete, select, update

from givens.core.ledger.session import Session
from givens.service.errors import StoreError, not_found
from givens.service.ids import number_in
from givens.service.ports import UNCLAIMED, Anchor, Caller, SessionKey
from givens.service.records import LateReading
from givens.store.database import Database
from givens.store.logs import Logs
from givens.store.readings import add_reading
from givens.store.searching import visible
from givens.store.tables import anchors, sessions

_OWN = (
    select(sessions.c.pk, sessions.c.owner)
    .where(sessions.c.tenant == bindparam("tenant"), sessions.c.id == bindparam("id"))
    .where(sessions.c.owner.in_([bindparam("owner"), UNCLAIMED]))
    .order_by(sessions.c.owner.desc())
)
_ANCHORS = (
    select(anchors, sessions.c.id)
    .select_from(anchors.outerjoin(sessions))
    .where(anchors.c.key.in_(bindparam("keys", expanding=True)))
)
_MOST_NAMESAKES = 1000


class SqlStore(Logs):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._names: LRUCache[tuple[str, str, str], int] = LRUCache(2500)
        self._create = database.upsert(sessions).on_conflict_do_nothing().returning(sessions.c.pk)

    async def find(self, caller: Caller, session_id: str) -> SessionKey | None:
        return next(iter(await self.find_all(caller, session_id)), None)

    async def find_all(self, caller: Caller, session_id: str) -> list[SessionKey]:
        """The last used first."""
        pk = number_in(session_id)
        named = sessions.c.id == session_id if pk is None else sessions.c.pk == pk
        query = select(sessions.c.pk, sessions.c.id).where(*visible(sessions, caller), named)
        async with self._database.reading() as connection:
            rows = await connection.execute(query.order_by(sessions.c.updated_at.desc()).limit(_MOST_NAMESAKES))
        keys = [SessionKey(*row) for row in rows]
        return keys if pk is None else [key for key in keys if key.ref == session_id]

    async def open(self, caller: Caller, session_id: str) -> SessionKey:
        if number_in(session_id) is not None:
            return await self._open_ref(caller, session_id)
        name = {"tenant": caller.tenant, "owner": caller.owner, "id": session_id}
        # More than one round only if another request creates or claims the session in between.
        for _ in range(3):
            async with self._database.reading() as connection:
                row = (await connection.execute(_OWN, name)).first()
            pk = row.pk if row and row.owner == caller.owner else await self._take(name, row.pk if row else None)
            if pk is not None:
                self._names[caller.tenant, caller.owner, session_id] = pk
                return SessionKey(pk, session_id)
        raise StoreError("The session could not be opened.")

    def last_known(self, caller: Caller, session_id: str) -> Session | None:
        names = ((caller.tenant, owner, session_id) for owner in (caller.owner, UNCLAIMED))
        return next((self.cached(self._names[name]) for name in names if name in self._names), None)

    async def anchors(self, keys: Sequence[str]) -> dict[str, Anchor]:
        async with self._database.reading() as connection:
            rows = (await connection.execute(_ANCHORS, {"keys": list(keys)})).all()
        return {
            row.key: Anchor(None if row.id is None else SessionKey(row.session, row.id), row.node, row.shared)
            for row in rows
        }

    async def add_reading(self, key: SessionKey, seq: int, reading: LateReading) -> None:
        await add_reading(self._database, key.pk, seq, reading)

    async def erase(self, key: SessionKey) -> None:
        await self._erase(sessions.c.pk == key.pk)

    async def set_origin(self, key: SessionKey, origin: SessionKey) -> None:
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(update(sessions).where(sessions.c.pk == key.pk).values(origin=origin.pk))

    async def branches(self, caller: Caller, key: SessionKey) -> list[SessionKey]:
        tree = select(sessions.c.pk).where(sessions.c.origin == key.pk).cte(recursive=True)
        tree = tree.union_all(select(sessions.c.pk).join(tree, sessions.c.origin == tree.c.pk))
        query = select(sessions.c.pk, sessions.c.id).where(sessions.c.pk.in_(select(tree)), *visible(sessions, caller))
        async with self._database.reading() as connection:
            return [SessionKey(*row) for row in await connection.execute(query.order_by(sessions.c.pk))]

    async def erase_idle(self, since: float, most: int) -> int:
        """Returns how many sessions went."""
        return await self._erase(sessions.c.updated_at < since, most)

    async def _erase(self, which: ColumnElement[bool], most: int = 1) -> int:
        async with self._database.writing() as connection:
            # Locked, so that a turn which arrives now either keeps its session alive or finds it gone.
            chosen = select(sessions.c.pk).where(which).order_by(sessions.c.pk).limit(most).with_for_update()
            doomed = list(await connection.scalars(chosen))
            # A branch of a branch still holds the words of the first.
            gone = sessions.alias()
            for pk in doomed:
                origin = select(gone.c.origin).where(gone.c.pk == pk).scalar_subquery()
                await connection.execute(update(sessions).where(sessions.c.origin == pk).values(origin=origin))
            # A hash that other sessions have too stays, so that they remain known to be ambiguous.
            await connection.execute(delete(anchors).where(anchors.c.session.in_(doomed), ~anchors.c.shared))
            await connection.execute(delete(sessions).where(sessions.c.pk.in_(doomed)))
        for pk in doomed:
            self.forget(pk)
        if doomed:
            await self._database.scrub()
        return len(doomed)

    async def _open_ref(self, caller: Caller, ref: str) -> SessionKey:
        caller = replace(caller, sees_all=False)
        key = await self.find(caller, ref)
        if key is None or await self.open(caller, key.id) != key:
            raise not_found("session")
        self._names[caller.tenant, caller.owner, ref] = key.pk
        return key

    async def _take(self, name: dict[str, str], unclaimed: int | None) -> int | None:
        async with self._database.writing(atomic=False) as connection:
            if unclaimed:
                claim = update(sessions).where(sessions.c.pk == unclaimed, sessions.c.owner == UNCLAIMED)
                pk = await connection.scalar(claim.values(owner=name["owner"]).returning(sessions.c.pk))
            else:
                now = time.time()
                pk = await connection.scalar(self._create, {**name, "created_at": now, "updated_at": now})
        if pk is not None and not unclaimed:
            self.created(pk)
        return None if pk is None else int(pk)

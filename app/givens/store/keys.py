"""Access keys in the database."""

import time
from dataclasses import asdict

from sqlalchemy import Column, Double, Table, Text, func, insert, select, update

from givens.service.keys import AccessKey
from givens.store.database import Database
from givens.store.tables import metadata

access_keys = Table(
    "access_keys",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("hash", "tenant", "role", "name")),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)
_STAMP = select(func.count(), func.count(access_keys.c.revoked_at))


class SqlKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, key: AccessKey) -> None:
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(insert(access_keys), asdict(key))

    async def revoke(self, key_id: str) -> bool:
        """Whether there is such a key."""
        revoked = {"revoked_at": func.coalesce(access_keys.c.revoked_at, time.time())}
        async with self._database.writing(atomic=False) as connection:
            result = await connection.execute(update(access_keys).where(access_keys.c.id == key_id).values(revoked))
        return result.rowcount > 0

    async def all(self) -> list[AccessKey]:
        async with self._database.reading() as connection:
            rows = await connection.execute(select(access_keys).order_by(access_keys.c.created_at))
        return [AccessKey(**row) for row in rows.mappings()]

    async def stamp(self) -> tuple[int, ...]:
        async with self._database.reading() as connection:
            return tuple((await connection.execute(_STAMP)).one())

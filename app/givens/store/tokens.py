"""Sessions' tokens in the database."""

import time

from sqlalchemy import delete, insert, select

from givens.service.ports import SessionKey
from givens.service.tokens import Token
from givens.store.database import Database
from givens.store.tables import sessions, tokens


class SqlTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, token: Token) -> None:
        row = {name: getattr(token, name) for name in ("hash", "role", "access_key", "expires")}
        async with self._database.writing() as connection:
            own = tokens.c.session == token.session.pk
            await connection.execute(delete(tokens).where(own, tokens.c.expires < time.time()))
            await connection.execute(insert(tokens), row | {"session": token.session.pk})

    async def find(self, name: str) -> Token | None:
        query = (
            select(tokens, sessions.c.id, sessions.c.tenant).join_from(tokens, sessions).where(tokens.c.hash == name)
        )
        async with self._database.reading() as connection:
            row = (await connection.execute(query)).first()
        if row is None:
            return None
        return Token(name, SessionKey(row.session, row.id), row.tenant, row.role, row.access_key, row.expires)

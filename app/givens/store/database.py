"""The connection to SQLite or Postgres. Every use has a deadline, and every failure becomes a StoreError."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Table, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, IntegrityError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from givens.service.errors import ClashError, StoreError
from givens.store.postgres import configure_postgres, psycopg_url
from givens.store.scrubbing import Scrubber

# With less than FULL, a power cut can undo a commit. On macOS it also takes `fullfsync`.
_PRAGMAS = (
    "busy_timeout=5000",
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",
)
# At a deadline psycopg asks the server to cancel, and would wait ten seconds for one that has gone silent.
_CANCEL_SECONDS = 0.25


def parse_url(address: str) -> URL:
    """Raises ValueError."""
    try:
        url = make_url(address.strip())
    except (ArgumentError, ValueError):
        raise ValueError("it must look like sqlite:///PATH or postgresql://USER@HOST/NAME") from None
    backend = url.get_backend_name().lower()
    if backend == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite+aiosqlite", database=str(Path(url.database).expanduser()))
    if backend in ("postgresql", "postgres"):
        return psycopg_url(url)
    raise ValueError("it must name a file as sqlite:///PATH, or start with postgresql://")


class Database:
    def __init__(self, address: str, timeout: float = 5, connections: int = 10) -> None:
        self.url, self._timeout = parse_url(address), timeout
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        # Parameters hold users' text, and would otherwise be quoted in error messages.
        self.engine: AsyncEngine = create_async_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=connections,
            max_overflow=0,
            pool_timeout=None,
            **({} if self.is_sqlite else {"use_native_hstore": False}),
        )
        # SQLite has one writer. Waiting for it here is quicker than its own polling.
        self._write_lock: AbstractAsyncContextManager[Any] = asyncio.Lock() if self.is_sqlite else nullcontext()
        self._scrubber = Scrubber(Path(self.url.database or ""), self._write_lock) if self.is_sqlite else None
        event.listen(self.engine.sync_engine, "connect", _configure_sqlite if self.is_sqlite else configure_postgres)

    async def __aenter__(self) -> Self:
        if self._scrubber:
            self._scrubber.resume()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def name(self) -> str:
        """Without the password."""
        return self.url.set(drivername=self.url.get_backend_name(), query={}).render_as_string()

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @asynccontextmanager
    async def reading(self, seconds: float | None = None) -> AsyncIterator[AsyncConnection]:
        """Each statement is a transaction of its own."""
        seconds = seconds or self._timeout
        last_resort = None if self.is_sqlite else seconds + _CANCEL_SECONDS
        try:
            async with asyncio.timeout(last_resort), asyncio.timeout(seconds), self.engine.connect() as connection:
                yield connection
        except IntegrityError as error:
            raise ClashError from error
        except (SQLAlchemyError, OSError) as error:
            raise StoreError(f"Cannot use the database at {self.name}: {_cause(error)}.") from error

    @asynccontextmanager
    async def writing(self, *, atomic: bool = True, seconds: float | None = None) -> AsyncIterator[AsyncConnection]:
        """One transaction. A single statement needs none, and saves two round trips without it."""
        async with self.reading(seconds) as connection, self._write_lock:
            if not atomic:
                yield connection
                return
            try:
                await connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
                yield connection
                await connection.exec_driver_sql("COMMIT")
            except IntegrityError:
                await connection.exec_driver_sql("ROLLBACK")
                raise
            except BaseException:
                # The pool does not know of this transaction, so the connection must not go back into it.
                await connection.invalidate()
                raise

    async def ping(self) -> None:
        async with self.reading() as connection:
            await connection.execute(text("SELECT 1"))

    async def scrub(self) -> None:
        """After an erasure. It waits for readers that still see the erased text, but never fails because of one."""
        if self._scrubber:
            await self._scrubber.scrub(self._timeout)

    async def close(self) -> None:
        if self._scrubber:
            await self._scrubber.close()
        await self.engine.dispose()


def _configure_sqlite(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in _PRAGMAS:
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _cause(error: Exception) -> str:
    lines = str(getattr(error, "orig", None) or error).splitlines()
    return lines[0].rstrip(".") if lines else "it did not answer in time"

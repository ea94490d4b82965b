"""Bring a database's schema up to date."""

import asyncio
import os
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from givens.core.resources import resource_folder
from givens.service.errors import StoreError
from givens.store.database import Database

LATEST = "0005"
"""Known here so that a start with nothing to migrate does not have to import Alembic."""

_LOCK = 0x676976656E73
_SECONDS = 3600
_SQLITE_ATTEMPTS = 20


async def upgrade(database: Database) -> None:
    """Safe to call from several processes at once: one migrates, and the others wait for it."""
    if await _version(database) == LATEST:
        return
    async with database.writing(seconds=_SECONDS) as connection:
        if not database.is_sqlite:
            await connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _LOCK})
        await connection.run_sync(_migrate, database.name)


async def _version(database: Database) -> str | None:
    if database.is_sqlite:
        _make_file(Path(database.url.database or ""))
    attempts = _SQLITE_ATTEMPTS
    while True:
        try:
            async with database.reading() as connection:
                return await connection.run_sync(read_version)
        except StoreError as error:
            # Turning a new file to WAL mode does not wait for another process that is doing the same.
            attempts -= 1
            if not (database.is_sqlite and attempts and "locked" in str(error)):
                raise
            await asyncio.sleep(0.1)


def _make_file(path: Path) -> None:
    """Checked here because a failure to open it leaves the driver a thread, which can end in a traceback."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            # It will hold what users say.
            path.touch(0o600)
    except OSError as error:
        raise StoreError(f"Cannot create the database {path}: {error.strerror}.") from error
    if not (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
        raise StoreError(f"Cannot use {path} as the database: it is not a file that can be read and written.")


def read_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def _migrate(connection: Connection, name: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(resource_folder("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise StoreError(f"The database at {name} was written by a later release of Givens.") from error

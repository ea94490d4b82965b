"""Migrations."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from givens.service.errors import StoreError
from givens.store import keys, schema
from givens.store.database import Database


@pytest.fixture
async def database(database_url):
    async with Database(database_url) as database:
        await schema.upgrade(database)
        yield database


async def test_the_migrations_make_exactly_the_tables_that_the_code_uses(database):
    def inspect(connection):
        context = MigrationContext.configure(connection)
        return context.get_current_revision(), compare_metadata(context, keys.access_keys.metadata)

    async with database.reading() as connection:
        assert await connection.run_sync(inspect) == (schema.LATEST, [])


async def test_replicas_that_start_together_migrate_once(database_url):
    async with AsyncExitStack() as stack:
        replicas = [await stack.enter_async_context(Database(database_url)) for _ in range(4)]
        await asyncio.gather(*map(schema.upgrade, replicas))
        async with replicas[0].reading() as connection:
            assert list(await connection.scalars(text("SELECT version_num FROM alembic_version"))) == [schema.LATEST]


async def test_a_schema_from_a_later_release_is_refused_in_one_sentence(database):
    async with database.writing() as connection:
        await connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="written by a later release"):
        await schema.upgrade(database)


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/givens.db", "."])
async def test_a_path_that_cannot_hold_a_database_gets_one_sentence_and_is_left_alone(tmp_path, name):
    (tmp_path / "notes.txt").write_text("Mine. " * 100)
    async with Database(f"sqlite:///{tmp_path}/{name}") as database:
        with pytest.raises(StoreError, match=r"\ACannot [^\n]*\.\Z"):
            await schema.upgrade(database)
    assert (tmp_path / "notes.txt").read_text() == "Mine. " * 100


@pytest.mark.parametrize("address", ["", "givens.db", "sqlite://", "sqlite:///:memory:", "mysql://127.0.0.1/app"])
def test_an_address_that_is_neither_a_file_nor_postgres_is_refused(address):
    with pytest.raises(ValueError, match="sqlite:///PATH"):
        Database(address)

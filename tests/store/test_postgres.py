"""The URLs of hosting services work as pasted, over real TLS and behind the real PgBouncer."""

import asyncio
from urllib.parse import quote

import pytest

from givens.bootstrap import migrate
from givens.service.errors import StoreError
from givens.settings import load_settings
from givens.store.database import Database
from tests.support.managed_postgres import PASSWORD, USER, make_certificate, pgbouncer, postgres_with_tls
from tests.support.upstream import turn

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """Fills in a URL."""
    stranger, _ = make_certificate(tmp_path_factory.mktemp("certificates"), "stranger")
    with postgres_with_tls() as (server, certificate):
        place = f"{USER}:{quote(PASSWORD, safe='')}@localhost:{server.port}/postgres"
        yield lambda template: template.format(place=place, root=certificate, stranger=stranger)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://{place}?sslmode=require&channel_binding=require",
        "postgres://{place}?sslmode=require&connect_timeout=10&options=-c%20statement_timeout%3D60000",
        "postgresql://{place}?pgbouncer=true&connection_limit=1",
        "postgres://{place}?sslmode=require&supa=base-pooler.x",
        "postgresql://{place}?sslmode=verify-full&sslrootcert={root}&target_session_attrs=read-write",
        "postgresql://{place}?sslrootcert=system",
        "postgresql+asyncpg://{place}?ssl=require",
        " POSTGRESQL://{place}?ssl=true\r\n",
    ],
)
async def test_a_url_works_as_pasted(hosted, template, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", hosted("{root}"))
    await migrate(load_settings(database=hosted(template)))
    async with Database(hosted(template)) as database, database.reading() as connection:
        assert (await connection.exec_driver_sql("SELECT count(*) FROM sessions")).scalar() == 0
        assert (await connection.exec_driver_sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")).scalar()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("sslmode=verify-full&sslrootcert={stranger}", "certificate verify failed"),
        ("sslmode=verify-full&sslrootcert=/no/such.pem", "/no/such.pem"),
        ("sslmode=disable", "no encryption"),
        ("sslmode=sometimes", "invalid sslmode"),
        ("connect_timeout=soon", "connect_timeout"),
        ("colour=blue", 'invalid connection option "colour"'),
    ],
)
async def test_a_url_that_cannot_work_gets_its_cause_and_never_shows_the_password(hosted, query, cause):
    with pytest.raises(StoreError, match=cause) as raised:
        await migrate(load_settings(database=hosted(f"postgresql://{{place}}?{query}&hostaddr=127.0.0.1")))
    assert "p%40ss" not in str(raised.value)
    assert PASSWORD not in str(raised.value)


async def test_replicas_migrate_serve_and_erase_behind_pgbouncer_in_transaction_mode(postgres, start_proxy):
    async def talk(proxy, session):
        chat = proxy.conversation(session)
        said = [f"Condition {number} of {session}." for number in range(4)]
        for text in said:
            assert (await chat.say(text, turn("condition"))).degraded is None
        assert await chat.texts() == said
        assert (await proxy.request("DELETE", chat.path)).status < 300

    async with pgbouncer(await postgres.new_database(), backends=2) as url:
        await asyncio.gather(*(migrate(load_settings(database=url, database_timeout=60)) for _ in range(2)))
        replicas = [await start_proxy(database=url, database_timeout=60) for _ in range(2)]
        await asyncio.gather(*(talk(replicas[number % 2], f"chat-{number}") for number in range(6)))
        assert (await replicas[0].get("/api/sessions"))["sessions"] == []
        await replicas[1].get("/api/stats")


async def test_statements_are_prepared_on_a_direct_connection(postgres):
    async with Database(postgres.url()) as database, database.reading() as connection:
        counts = [(await connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements")) for _ in range(4)]
    assert counts[-1].scalar() > 0

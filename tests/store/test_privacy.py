"""What is never kept, and what can be made to go."""

import asyncio
import logging
import sqlite3
import sys
from contextlib import closing, contextmanager

import psycopg
import pytest
from aiohttp import web

from givens.bootstrap import migrated
from givens.logs import configure_logging
from givens.settings import load_settings
from tests.support.operations import CHAT, HELLO, bearer, until
from tests.support.upstream import turn

WORD, PROVIDER_KEY = "zebrafish", "sk-aardvark"


async def everything_stored(url, folder):
    if url.startswith("sqlite"):
        return b"".join(file.read_bytes() for file in folder.glob("givens.db*")).decode("latin-1")
    connection = await psycopg.AsyncConnection.connect(url, autocommit=True)
    tables = await connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [await (await connection.execute(f"SELECT * FROM {name}")).fetchall() for [name] in await tables.fetchall()]
    await connection.close()
    return str(rows)


async def test_erasure_leaves_no_trace_of_a_sessions_text(stored_proxy, database_url, tmp_path):
    chat, other = stored_proxy.conversation(), stored_proxy.conversation("other")
    await other.say("Keep my walrus.")
    await chat.say(f"Name my {WORD}.", turn("goal", missing=[f"Is the {WORD} blue?"]))
    await chat.say(f"The {WORD} is blue. " * 400, turn("condition"), f"Call the {WORD} Sky.")
    assert WORD in await everything_stored(database_url, tmp_path)

    assert (await stored_proxy.request("DELETE", chat.path)).status < 300
    stored = await everything_stored(database_url, tmp_path)
    assert WORD not in stored
    assert "walrus" in stored


@contextmanager
def long_read(folder):
    """Such as a backup. It goes on seeing the database as it was."""
    with closing(sqlite3.connect(folder / "givens.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM commits").fetchall()
        yield reader


async def is_gone(folder):
    # In a process of its own, since closing a file drops every lock that the process holds on it.
    search = await asyncio.create_subprocess_exec("grep", "-q", WORD, *folder.glob("givens.db*"))
    return await search.wait() == 1


async def test_erasure_waits_for_a_short_read_and_then_leaves_no_trace(proxy, tmp_path):
    chat = proxy.conversation()
    await chat.say(f"Name my {WORD}.")
    with long_read(tmp_path) as reader:
        asyncio.get_running_loop().call_later(0.3, reader.execute, "COMMIT")
        assert (await proxy.request("DELETE", chat.path)).status < 300
        assert await is_gone(tmp_path)


async def test_erasure_during_a_long_read_succeeds_holds_up_no_turn_and_leaves_no_trace_after_it(start_proxy, tmp_path):
    proxy = await start_proxy(database_timeout=1)
    chat = proxy.conversation()
    await chat.say(f"Name my {WORD}.")
    with long_read(tmp_path):
        assert (await proxy.request("DELETE", chat.path)).status < 300
        assert (await proxy.request("GET", chat.path)).status == 404
        assert (await proxy.conversation("other").say("Hello.")).degraded is None
        assert not await is_gone(tmp_path)
    await until(lambda: is_gone(tmp_path))


async def test_an_erasure_that_a_stopped_process_left_unfinished_is_finished_at_the_next_start(start_proxy, tmp_path):
    async with migrated(load_settings(database=f"sqlite:///{tmp_path}/givens.db")) as database:
        async with database.writing() as connection:
            await connection.exec_driver_sql(f"INSERT INTO anchors (key, shared) VALUES ('{WORD}', false)")
        async with database.writing() as connection:
            await connection.exec_driver_sql("DELETE FROM anchors")
        assert not await is_gone(tmp_path)
        await start_proxy()
        await until(lambda: is_gone(tmp_path))


async def test_an_idle_session_expires_and_one_in_use_does_not(start_proxy, database_url, tmp_path, monkeypatch):
    monkeypatch.setattr("givens.store.retention._LONGEST_PAUSE", 0.05)
    proxy = await start_proxy(database=database_url, retention_days=1)
    with monkeypatch.context() as two_days_ago:
        two_days_ago.setattr("givens.store.appending.time", type("Clock", (), {"time": lambda: 1e9}))
        await proxy.conversation("idle").say(f"Name my {WORD}.")
    await proxy.conversation("busy").say("Hello.")

    async def only_one_is_left():
        return [session["id"] for session in (await proxy.get("/api/sessions"))["sessions"]] == ["busy"]

    await until(only_one_is_left)


@pytest.fixture
def log(capsys, caplog):
    caplog.set_level(logging.INFO)
    return lambda: capsys.readouterr().err + caplog.text


async def test_no_key_is_stored_or_logged_and_no_text_is_logged(create_key, start_proxy, upstream, tmp_path, log):
    async def quoting_error(*_):
        return web.json_response({"error": {"message": f"Bad key {PROVIDER_KEY} for {WORD}"}}, status=401)

    configure_logging("debug")
    key = await create_key("chat")
    proxy, headers = await start_proxy(), bearer(PROVIDER_KEY, X_Givens_Key=key)
    chat = proxy.conversation(headers=headers)
    await chat.say(f"Name my {WORD}.", reply=f"The {WORD} is Sky.")
    await chat.say(f"Another {WORD}.", quoting_error)
    await chat.say(f"One more {WORD}.", f'{{"labels": {WORD}')
    upstream.replies.append(quoting_error)
    await proxy.request("POST", CHAT, HELLO, headers=headers)
    await proxy.request("POST", CHAT, data=f'{{"messages": {WORD}', headers=headers)

    logged, stored = log(), await everything_stored("sqlite", tmp_path)
    assert "analyst_failed" in logged
    assert [secret for secret in (WORD, PROVIDER_KEY, key) if secret in logged] == []
    assert [secret for secret in (PROVIDER_KEY, key) if secret in stored] == []


_WATCHED = """
import asyncio, sys
reached = set()
def watch(event, arguments):
    if event == "socket.connect":
        reached.add(str(arguments[1][:2]))
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        reached.add(str(arguments[0]))
sys.addaudithook(watch)

import aiohttp
from givens.web.server import scratch_proxy
from givens.settings import load_settings

async def main():
    async with scratch_proxy(load_settings(upstream=sys.argv[1], analyst_model="analyst")) as url:
        async with aiohttp.ClientSession(raise_for_status=True) as http:
            await http.post(url + "/v1/chat/completions", data=sys.argv[2])
            await http.get(url)
        reached.remove(str(("127.0.0.1", int(url.rpartition(":")[2]))))
    print(*reached)
asyncio.run(main())
"""


async def test_start_up_and_use_reach_nothing_but_the_upstream(upstream):
    request = str(HELLO).replace("'", '"')
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", _WATCHED, upstream.url, request, stdout=asyncio.subprocess.PIPE
    )
    out, _ = await process.communicate()
    port = upstream.url.removesuffix("/v1").rpartition(":")[2]
    assert out.decode().splitlines()[-1] == f"('127.0.0.1', {port})"

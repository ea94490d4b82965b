"""Pin a release. In a checkout of its commit, with PostgreSQL's programs installed:

    uv run python -m tests.releases.pin "$(git rev-parse --short HEAD)"

Commit the new folder, and never write it again: it stands for databases that are out there.
"""

import asyncio
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

import aiohttp
from openai import AsyncOpenAI

from givens.core.ledger.events import Action, Event, Reason
from givens.settings import load_settings
from givens.web.server import embedded_proxy
from tests.releases import sessions
from tests.releases.pinned import Release
from tests.support.command import givens
from tests.support.databases import running_postgres
from tests.support.proxy import Proxy
from tests.support.upstream import ANALYST, FakeUpstream

_KEYS = {
    "admin": ("--role", "admin", "--name", "The operator's"),
    "other tenant": ("--role", "admin", "--tenant", "acme"),
    "chat": ("--role", "chat"),
    "revoked": ("--role", "admin"),
}
# Statistics are summed up only for hours and days that are over.
_SECONDS_AGO = 3 * 86_400


@asynccontextmanager
async def _proxy(database, settings):
    async with FakeUpstream().serve() as upstream:
        loaded = load_settings(upstream=upstream.url, analyst_model=ANALYST, database=database, retries=0, **settings)
        async with (
            embedded_proxy(loaded) as url,
            aiohttp.ClientSession() as http,
            AsyncOpenAI(base_url=f"{url}/v1", api_key="sk-test", max_retries=0) as client,
        ):
            yield Proxy(url, upstream, http, client)


async def _keys_command(database, *arguments):
    run = await givens("keys", *arguments, "--database", database)
    assert run.status == 0, run.err
    return run.out.strip()


async def _fill(database):
    keys = {name: await _keys_command(database, "create", *options) for name, options in _KEYS.items()}
    await _keys_command(database, "revoke", keys["revoked"])
    clock = time.time
    with patch("time.time", lambda: clock() - _SECONDS_AGO):
        async with _proxy(database, sessions.SETTINGS) as proxy:
            stage = sessions.Stage(proxy, keys)
            for story in sessions.STORIES:
                await story(stage)
    # The first proxy has finished its background work by now, and the second has only the database to go by.
    async with _proxy(database, sessions.SETTINGS) as proxy:
        answers = {name: await _read_all(proxy, keys[name]) for name in ("admin", "other tenant")}
    _check_coverage([body for path, body in answers["admin"].items() if path.endswith("/export")])
    return {"settings": sessions.SETTINGS, "keys": keys, "answers": answers, "next_requests": stage.next_requests}


async def _read_all(proxy, key):
    proxy.http.headers["X-Givens-Key"] = key
    answers = {path: await proxy.get(path) for path in ("/api/sessions", "/api/stats", "/api/stats/samples")}
    assert answers["/api/sessions"]["next"] is None
    for session in answers["/api/sessions"]["sessions"]:
        for part in ("", "/ledger", "/ledger?turn=1", "/turns", "/events", "/export"):
            if session["turns"] or "?" not in part:
                path = f"/api/sessions/{session['id']}{part}"
                answers[path] = await proxy.get(path)
    return answers


def _check_coverage(exports):
    events = [event for export in exports for event in export["events"]]
    requests = [one for export in exports for turn in export["turns"] for one in (turn, *turn["earlier"])]
    wanted = [
        (events, "type", {kind.__dataclass_fields__["type"].default for kind in get_args(Event)}),
        (requests, "action", set(get_args(Action))),
        # A bypassed request leaves no record.
        (requests, "reason", set(get_args(Reason)) - {"bypass"}),
        (requests, "mode", {"enforce", "shadow"}),
        (requests, "outcome", {"complete", "held", "cut_off", "failed"}),
    ]
    for rows, field, values in wanted:
        missing = values - {row[field] for row in rows}
        assert not missing, f"No conversation in sessions.py gives the {field} {missing}."
    for field in ("view", "addition", "held", "shadow", "aside", "degraded", "routed_to", "shadow_answer"):
        assert any(row.get(field) for row in (*events, *requests)), f"No conversation in sessions.py sets {field}."


def _check_tables(file):
    with closing(sqlite3.connect(file)) as connection:
        for table in ("snapshots", "anchors", "tallies"):
            assert connection.execute(f"SELECT * FROM {table}").fetchone(), f"The table {table} is empty."


async def _pin(release, scratch, postgres):
    for database in (f"sqlite:///{scratch}/givens.db", await postgres.new_database()):
        release.save(database, await _fill(database))
    _check_tables(f"{scratch}/givens.db")


def main(name):
    folder = Path(__file__).parent / name
    if (folder / "postgres.json.xz").exists():
        raise SystemExit(f"{name} is pinned already.")
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, running_postgres() as postgres:
        asyncio.run(_pin(Release(folder), scratch, postgres))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])

"""Races, replicas, and a database that goes away."""

import asyncio
import random
from collections import Counter

import pytest
from aiohttp import web
from openai import InternalServerError

from benchmarks.gateway import servers
from benchmarks.gateway.faults import survive
from givens.bootstrap import migrated
from givens.core.ledger.events import Heard
from givens.core.ledger.session import replay
from givens.service.keys import new_key
from givens.service.ports import Caller
from givens.settings import load_settings
from givens.store.database import Database
from givens.store.keys import SqlKeys
from givens.store.sql import SqlStore
from tests.support.databases import Cable, running_postgres
from tests.support.operations import CHAT, HELLO, bearer, until
from tests.support.upstream import events, turn


async def test_fifty_racing_requests_and_edits_leave_a_ledger_equal_to_the_fold_of_its_events(
    start_proxy, database_url
):
    replicas = [await start_proxy(database=database_url, database_timeout=60) for _ in range(2)]
    opening = replicas[0].conversation()
    await opening.say("Plan a trip.")
    chance = random.Random(1)

    async def speak(number):
        chat = chance.choice(replicas).conversation()
        chat.messages = list(opening.messages)
        assert (await chat.say(f"Turn {number}.", turn("condition"))).degraded is None

    async def edit(number):
        item = {"status": "confirmed", "text": f"Edit {number}."}
        assert (await chance.choice(replicas).request("POST", f"{opening.path}/items", item)).status < 300

    await asyncio.gather(*(act(number) for number in range(25) for act in (speak, edit)))

    async with migrated(load_settings(database=database_url)) as database:
        store = SqlStore(database)
        key = await store.find(Caller(sees_all=True), "chat")
        shown = [await replica.get(f"{opening.path}/ledger") for replica in replicas]
        loaded, log = await store.load(key), await store.log(key)
    assert [entry.seq for entry in log] == list(range(1, len(log) + 1))
    assert loaded == replay(log[: loaded.version])
    for ledger in shown:
        folded = replay(log[: ledger["version"]]).ledger.current()
        assert [(item["id"], item["text"]) for item in ledger["confirmed"]] == [(i.id, i.text) for i in folded]
    heard = Counter(entry.event.messages[0]["content"] for entry in log if isinstance(entry.event, Heard))
    assert heard == Counter(["Plan a trip.", *(f"Turn {number}." for number in range(25))])
    edits = [item.text for item in loaded.ledger.current() if item.source.role == "rest"]
    assert sorted(edits) == sorted(f"Edit {number}." for number in range(25))


@pytest.fixture
async def cable(postgres):
    async with Cable(await postgres.new_database()) as cable:
        yield cable


async def ready(proxy):
    return (await proxy.request("GET", "/readyz")).status == 200


@pytest.mark.postgres
@pytest.mark.parametrize("fault", ["cut", "silent"])
async def test_turns_are_relayed_while_the_database_is_away_and_the_session_catches_up(start_proxy, cable, fault):
    proxy = await start_proxy(database=cable.url, database_timeout=1)
    chat = proxy.conversation()
    await chat.say("Plan a trip.")

    cable.fail(fault)
    async with asyncio.timeout(8):
        assert (await chat.say("By train.")).degraded == "store"
    assert proxy.upstream.prompt == chat.messages[:-1]
    assert (await proxy.request("GET", "/healthz")).status == 200

    cable.mend()
    await until(lambda: ready(proxy))
    assert (await chat.say("In May.")).degraded is None
    assert await chat.texts() == ["Plan a trip.", "By train.", "In May."]


@pytest.mark.postgres
async def test_declared_prerequisites_and_keys_hold_while_the_database_is_away(start_proxy, cable, upstream):
    key = bearer(await asyncio.to_thread(servers.access_key, cable.url))
    profiles = {"orders": {"prerequisites": [{"name": "id", "question": "Which order?"}]}}
    proxy = await start_proxy(database=cable.url, profiles=profiles)
    cable.fail("cut")

    with pytest.raises(InternalServerError, match="prerequisites"):
        await proxy.conversation(headers=key | {"X-Givens-Profile": "orders"}).say("Cancel it.")
    assert (await proxy.request("POST", CHAT, HELLO)).status == 401
    assert upstream.answered == []
    assert (await proxy.request("POST", CHAT, HELLO, headers=key)).status == 200
    assert (await proxy.request("GET", "/api/sessions", headers=key)).status == 503
    assert not await ready(proxy)


@pytest.mark.postgres
async def test_a_good_key_that_cannot_be_looked_up_gets_503_and_not_401(start_proxy, postgres):
    url = await postgres.new_database()
    async with Cable(url) as cable, migrated(load_settings(database=url)) as database:
        proxy = await start_proxy(database=cable.url)
        cable.fail("cut")
        secret, key = new_key("default", "chat")
        await SqlKeys(database).add(key)
        assert (await proxy.request("POST", CHAT, HELLO, headers=bearer(secret))).status == 503

        cable.mend()
        await until(lambda: ready(proxy))
        assert (await proxy.request("POST", CHAT, HELLO, headers=bearer(secret))).status == 200


@pytest.mark.postgres
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_a_reply_that_cannot_be_stored_is_delivered_and_marked(start_proxy, cable, upstream, stream):
    async def answer_as_it_goes(request, body):
        cable.fail("cut")
        if not stream:
            return web.json_response({"choices": [{"index": 0, "message": said, "finish_reason": "stop"}]})
        return web.Response(body=b"".join(events(said, body)), content_type="text/event-stream")

    proxy, said = await start_proxy(database=cable.url), {"role": "assistant", "content": "Hi."}
    upstream.replies.append(answer_as_it_goes)
    answer = await proxy.request("POST", CHAT, HELLO | {"stream": stream})
    assert b"Hi." in answer.body
    assert b": x-givens-degraded: store\n" in answer.body if stream else answer.headers["x-givens-degraded"] == "store"


@pytest.mark.postgres
async def test_nothing_acknowledged_is_lost_when_a_replica_is_killed_and_postgres_crashes():
    with running_postgres(fsync=True) as postgres, servers.upstream() as direct:
        outcome = await survive(direct, postgres, clients=4, seconds=1)
    assert outcome.wrong == []
    assert all((outcome.turns, outcome.edits, outcome.degraded, outcome.failed))


async def test_sqlite_has_synced_a_commit_before_it_is_acknowledged(tmp_path):
    async with Database(f"sqlite:///{tmp_path}/givens.db") as database, database.reading() as connection:
        assert (await connection.exec_driver_sql("PRAGMA synchronous")).scalar() == 2

"""Sessions' logs, on SQLite and on Postgres. A second store on the same database stands for another replica."""

import asyncio
import json
import random

import pytest
from sqlalchemy import func, select, text, update

from givens.bootstrap import migrated
from givens.core.analysis.intake import take_in
from givens.core.chat.history import read_history
from givens.core.gate.policy import Policy
from givens.core.ledger.events import Decision, Inserted, Replied, View
from givens.core.ledger.items import Item, Source
from givens.core.ledger.session import replay
from givens.service.errors import ClashError, StoreError
from givens.service.ports import UNCLAIMED, Caller, Entries
from givens.service.records import TurnRecord
from givens.service.sessions.writer import Writer
from givens.settings import load_settings
from givens.store import codec, tables
from givens.store.database import Database
from givens.store.sql import SqlStore

AWKWARD = "NUL \0, a lone \ud83d, '; DROP TABLE sessions; -- %s :name \\n 😀"
RESTART = Decision("restart", "new_condition")


@pytest.fixture
async def database(database_url):
    async with migrated(load_settings(database=database_url)) as database:
        yield database


@pytest.fixture
def store(database):
    return SqlStore(database)


@pytest.fixture
async def key(store):
    return await store.open(Caller(), "chat")


def insert(session, words):
    seq = session.next_seq
    session.record(Inserted(Item(f"i{seq}", "confirmed", "condition", words, Source(0, "rest", words), "g1", seq, seq)))


async def take_turn(store, key, received, words):
    """A restart, whose brief is all that the user has said."""
    session, said = await store.load(key), {"role": "user", "content": words}
    take_in(session, read_history([said]).steps, Policy())
    received, node, reply = [*received, said], session.head, {"role": "assistant", "content": "Done."}
    brief = {"role": "user", "content": " ".join(message["content"] for message in received)}
    seq = session.record(Replied(node, ("d",), (reply,), session.version, RESTART, view=View(node, (brief,), ())))
    record = TurnRecord(seq, node, 1, 1.0, "enforce", RESTART, "complete", words, received=received, prompt=[brief])
    await store.save(key, session, Entries(record))
    return session, record


async def converse(stores, key, turns, words="Keep it under the limit that we agreed on before, number"):
    records = []
    for number in range(turns):
        received = records[-1].received if records else []
        session, record = await take_turn(stores[number % len(stores)], key, received, f"{words} {number}")
        records.append(record)
    return session, records


async def test_any_text_comes_back_exactly_from_the_log_a_snapshot_and_a_record(database, store, key):
    session, records = await converse([store], key, 40, AWKWARD)
    cold = SqlStore(database)

    assert await cold.load(key) == session == replay(await cold.log(key))
    assert await cold.turns(key) == records
    assert await cold.turns(key, last_only=True) == records[-1:]


async def test_replicas_can_take_turns_at_one_session(database, store, key):
    session, records = await converse([store, SqlStore(database), SqlStore(database)], key, 60)
    assert await store.load(key) == session
    assert await store.turns(key) == records


async def test_a_cold_load_starts_from_the_snapshot(database, store, key):
    session, _ = await converse([store], key, 40)
    async with database.writing() as connection:
        await connection.execute(update(tables.commits).where(tables.commits.c.base == 0).values(events="unreadable"))
    assert await SqlStore(database).load(key) == session


@pytest.mark.parametrize("state", [{"format": 0}, {"format": codec.SNAPSHOT_FORMAT, "session": {"ledger": 1}}])
async def test_a_snapshot_from_another_release_is_ignored(database, store, key, state):
    session, _ = await converse([store], key, 36)
    async with database.writing() as connection:
        assert (await connection.execute(update(tables.snapshots).values(state=json.dumps(state)))).rowcount == 1
    assert await SqlStore(database).load(key) == session


async def test_storage_grows_linearly_although_every_brief_repeats_the_last(database, store):
    async def stored(turns):
        key = await store.open(Caller(), f"chat-{turns}")
        await converse([store], key, turns, "A rather long condition, " * 20)
        size = func.length(tables.commits.c.events) + func.length(tables.commits.c.links)
        async with database.reading() as connection:
            return await connection.scalar(select(func.sum(size)).where(tables.commits.c.session == key.pk))

    assert await stored(50) < 2 * await stored(25) * 1.05


async def test_a_long_text_is_stored_once_by_replicas_that_take_turns_and_by_a_snapshot(database, store, key):
    text, stores = random.Random(1).randbytes(100_000).hex(), [store, SqlStore(database)]
    session, record = await take_turn(store, key, [], text)
    records = [record]
    for number in range(36):
        session, record = await take_turn(stores[number % 2], key, record.received, f"And point {number}.")
        records.append(record)

    async with database.reading() as connection:
        columns = (*tables.commits.c["events", "links", "texts"], tables.snapshots.c.state, tables.turns.c.detail)
        sizes = [await connection.scalar(select(func.sum(func.length(column)))) for column in columns]
    assert sum(sizes) < 1.5 * len(text)
    cold = SqlStore(database)
    assert await cold.load(key) == session == replay(await cold.log(key))
    assert await cold.turns(key) == records


async def test_of_two_writers_from_one_version_the_second_writes_nothing(database, store, key):
    other = SqlStore(database)
    first, second = await store.load(key), await other.load(key)
    insert(first, "First.")
    insert(second, "Second.")
    await store.save(key, first)

    with pytest.raises(ClashError):
        await other.save(key, second, Entries(anchors=[("hash", 1)]))
    assert await other.load(key) == first
    assert await other.anchors(["hash"]) == {}


async def test_a_writer_reapplies_its_change_after_a_clash(database, key):
    async def add(writer, words):
        async def apply(session):
            await asyncio.sleep(0.01)
            insert(session, words)

        await writer.change(key, apply)

    await asyncio.gather(*(add(Writer(SqlStore(database)), words) for words in "abcd"))
    assert sorted(item.text for item in (await SqlStore(database).load(key)).ledger.current()) == list("abcd")


async def test_a_replica_cannot_bring_back_what_another_erased(database, store, key):
    session, _ = await converse([store], key, 1)
    await SqlStore(database).erase(key)

    insert(session, "Late.")
    with pytest.raises(ClashError):
        await store.save(key, session, Entries())
    assert (await store.load(await store.open(Caller(), "chat"))).version == 0


async def test_racing_first_requests_get_one_session_and_only_one_owner_can_claim_another(database, store):
    keys = await asyncio.gather(*(SqlStore(database).open(Caller(), "new") for _ in range(5)))
    assert len(set(keys)) == 1

    prepared = await store.open(Caller(owner=UNCLAIMED), "prepared")
    keys = await asyncio.gather(*(store.open(Caller(owner=owner), "prepared") for owner in "abc"))
    assert (keys.count(prepared), len(set(keys))) == (1, 3)


async def test_a_transaction_that_runs_out_of_time_leaves_nothing_behind(database, database_url, store, key):
    async def dawdle():
        async with hasty.writing(seconds=0.3) as connection:
            await connection.execute(text("DELETE FROM sessions"))
            await asyncio.Event().wait()

    hasty = Database(database_url, connections=1)
    with pytest.raises(StoreError, match="did not answer in time"):
        await dawdle()
    assert await SqlStore(hasty).find(Caller(), "chat") == key
    await converse([store], key, 1)
    await hasty.close()

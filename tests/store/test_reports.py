"""Figures from the tallies must equal a plain count of the rows, whatever happens to those."""

import asyncio
import random
import time
from collections import Counter

import pytest
from sqlalchemy import delete, func, insert, select, update

from givens.service.ports import Caller, SessionKey
from givens.service.reports.queries import Scope, Search
from givens.store.database import Database
from givens.store.reports import SqlReports
from givens.store.schema import upgrade
from givens.store.tables import sessions, stale_hours, tallies, turns

HOUR, DAY = 3600, 86400
OPERATOR = Caller(sees_all=True)
CALLERS = (OPERATOR, Caller(owner="ann"), Caller(tenant="other", sees_all=True))


@pytest.fixture
async def database(database_url):
    database = Database(database_url, 60)
    await upgrade(database)
    yield database
    await database.close()


def request(session, seq, at, action="pass", **fields):
    return {
        "session": session,
        "seq": seq,
        "node": seq,
        "tenant": "other" if session % 5 == 0 else "default",
        "owner": "ann" if session % 2 else "bob",
        "at": at,
        "mode": "enforce",
        "action": action,
        "reason": {"pass": "none", "block": "prerequisites", "restart": "conflict"}[action],
        "model": "small",
        "counts_turn": True,
        "counts_action": True,
        "counts_degraded": False,
        "tokens_received": 100,
        "tokens_sent": 40,
        "tokens_analyst": 10,
        "added_ms": 30.0,
        "detail": "",
        "questions": f"Secret {session}?" if action == "block" else None,
        "settles": None,
    } | fields


async def run(database, statement, rows=None):
    async with database.writing() as connection:
        result = await connection.execute(statement, rows)
        return result.all() if result.returns_rows else None


async def store(database, rows):
    first, last = {row["session"]: row for row in reversed(rows)}, {row["session"]: row for row in rows}
    made = [
        {"pk": pk, "id": f"s{pk}", "turns": 1, "created_at": row["at"], "updated_at": last[pk]["at"]}
        | {"tenant": row["tenant"], "owner": row["owner"]}
        for pk, row in first.items()
    ]
    await run(database, insert(sessions), made)
    await run(database, insert(turns), rows)


def scattered(now):
    """Over four days, with some exactly on the hour and at midnight."""
    dice, rows = random.Random(1), []
    for session in range(1, 61):
        drawn = [(now - dice.uniform(0, dice.choice((3 * HOUR, 4 * DAY))), unit) for unit in (0.5, 0.5, HOUR, DAY)]
        for seq, at in enumerate(sorted(at // unit * unit for at, unit in drawn)):
            kind = {"model": dice.choice(("small", "large")), "mode": dice.choice(("enforce", "enforce", "shadow"))}
            rows.append(request(session, seq, at, dice.choice(("pass", "block", "restart")), **kind))
    return rows


async def assert_true(database, caller, scope):
    rows = [
        row
        for row in await run(database, select(turns))
        if row.tenant == caller.tenant and (caller.sees_all or row.owner == caller.owner)
        if (scope.since or 0) <= row.at < (scope.until or 1e12) and scope.model in (None, row.model)
    ]
    enforced = [row for row in rows if row.mode == "enforce"]
    actions = Counter(row.action for row in enforced)
    stats = await SqlReports(database).stats(caller, scope)

    assert (stats.turns, stats.blocks, stats.restarts) == (len(rows), actions["block"], actions["restart"])
    assert stats.sessions == (None if scope.model else len({row.session for row in rows}))
    assert stats.tokens.saved == sum(row.tokens_received - row.tokens_sent - row.tokens_analyst for row in enforced)
    assert {p.start: p.turns for p in stats.series} == Counter(row.at // stats.step * stats.step for row in rows)
    assert {share.name: share.turns for share in stats.by_model} == Counter(row.model for row in rows)
    return stats


async def test_any_range_counts_each_turn_once_and_only_the_callers_own(database):
    now, dice = time.time(), random.Random(2)
    await store(database, scattered(now))
    midnight = now // DAY * DAY
    scopes = [Scope(), Scope(now - HOUR), Scope(midnight - 2 * DAY, midnight), Scope(now, now - DAY)]
    scopes += [Scope(until=now - DAY), Scope(now - 30 * DAY, model="large")]
    scopes += [Scope(*sorted(now - dice.uniform(0, 5 * DAY) for _ in range(2))) for _ in range(6)]

    for index, scope in enumerate(scopes):
        await assert_true(database, CALLERS[index % 3], scope)
    assert {span for (span,) in await run(database, select(tallies.c.span))} == {HOUR, DAY}


async def test_erasure_and_late_changes_reach_hours_that_were_already_summed(database):
    now = time.time()
    await store(database, scattered(now))
    before = await assert_true(database, OPERATOR, Scope())

    await run(database, delete(sessions).where(sessions.c.pk <= 30))
    await run(database, update(turns).values(tokens_analyst=25).where(turns.c.session == 31))
    await store(database, [request(99, 0, now - 9 * DAY, model="late")])

    after = await assert_true(database, OPERATOR, Scope())
    assert after.turns < before.turns
    assert min(int(question.text[7:-1]) for question in after.questions) > 30

    await run(database, delete(sessions))
    await SqlReports(database).catch_up()
    assert await run(database, select(tallies)) == []


async def test_workers_that_catch_up_at_once_sum_no_hour_twice(database, database_url):
    await store(database, scattered(time.time()))
    other = Database(database_url, 60)
    await asyncio.gather(SqlReports(database).catch_up(), SqlReports(other).catch_up())
    await other.close()
    await assert_true(database, OPERATOR, Scope())


async def test_a_turn_that_arrives_on_time_leaves_no_work_behind(database):
    await store(database, [request(1, 0, time.time())])
    await run(database, update(turns).values(tokens_analyst=25))
    assert await run(database, select(func.count()).select_from(stale_hours)) == [(0,)]


async def test_a_block_is_open_then_abandoned_and_can_still_be_answered(database):
    now, reports = time.time(), SqlReports(database)
    await store(database, [request(1, 0, now - 2 * DAY, "block"), request(2, 0, now - 60, "block")])

    async def endings():
        counts = (await reports.stats(OPERATOR, Scope())).block_endings
        found = {}
        for ending in ("answered", "waived", "abandoned", "open"):
            rows, _ = await reports.sessions(OPERATOR, Search(ending=ending), None, 9)
            assert len(rows) == getattr(counts, ending)
            found |= {row.id: ending for row in rows}
        return found

    assert await endings() == {"s1": "abandoned", "s2": "open"}
    await run(database, insert(turns), [request(1, 1, now, "restart", settles="answered")])
    await run(database, insert(turns), [request(1, 2, now, settles="waived")])
    assert await endings() == {"s1": "answered", "s2": "open"}

    assert await reports.mark_needless(SessionKey(1, "s1"), 0, True)
    assert (await reports.stats(OPERATOR, Scope())).needless_blocks == 1


async def test_a_block_too_long_for_an_index_is_stored_and_counted(database):
    noise = random.Random(3).randbytes(5000).hex()
    await store(database, [request(1, 0, time.time(), "block", model=noise), request(2, 0, time.time(), "block")])
    stats = await SqlReports(database).stats(OPERATOR, Scope())
    assert (stats.blocks, "Secret 2?" in [question.text for question in stats.questions]) == (2, True)


async def test_latency_is_an_exact_mean_and_interpolated_quantiles(database):
    delays = [30.0] * 90 + [2000.0] * 10
    await store(database, [request(1, seq, time.time() - 2 * DAY, added_ms=ms) for seq, ms in enumerate(delays)])
    latency = (await SqlReports(database).stats(OPERATOR, Scope())).added_latency
    assert latency.mean_ms == 227
    assert 25 < latency.p50_ms <= 50
    assert 1500 < latency.p95_ms <= 2500

"""What the analyst adds after a response reaches the record, the statistics and the metrics alike."""

import time
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from givens.bootstrap import migrated
from givens.core.ledger.events import Decision, RestartAsked
from givens.service.cost.bill import add_up, spending_of
from givens.service.cost.prices import Price, Prices
from givens.service.ports import Caller, Entries
from givens.service.records import Breach, LateReading, Tokens, TurnRecord, Usage
from givens.service.reports.queries import Scope, Search
from givens.service.reports.statistics import Breaches
from givens.settings import load_settings
from givens.store.reports import SqlReports
from givens.store.sql import SqlStore
from givens.web.metrics import Metrics

PRICES = Prices({"big": Price(10, 1, 100), "small": Price(1, 0, 2)})
AWKWARD = "NUL \0 and a lone \ud83d"
SOUND = LateReading(Usage(1, 50, 30, 5), "small", ())
BROKEN = replace(SOUND, breaches=(Breach("i1", AWKWARD),))
FAILED = LateReading(Usage(1, 50), "small", None, "analyst_timeout", f"Too slow: {AWKWARD}")
# The mode, what it counts for, and its readings.
REQUESTS = [
    ("enforce", ("turn", "pass"), [SOUND]),
    ("enforce", ("turn", "pass", "reminder"), [BROKEN, LateReading(Usage(1, 7))]),
    ("enforce", ("turn", "restart"), [SOUND]),
    ("enforce", ("turn", "pass"), []),
    ("enforce", (), [replace(FAILED, failure="Earlier.")]),
    ("shadow", ("turn", "shadow pass", "shadow reminder"), [BROKEN]),
    ("shadow", ("turn", "shadow pass"), [FAILED, replace(FAILED, degraded="analyst_busy", failure="Later.")]),
]


@pytest.fixture
async def database(database_url):
    async with migrated(load_settings(database=database_url)) as database:
        yield database


@pytest.mark.parametrize("age", [0, 3 * 86_400], ids=["fresh", "tallied"])
async def test_late_readings_count_once_everywhere(database, age):
    store, reports, metrics = SqlStore(database), SqlReports(database, PRICES), Metrics(load_settings())
    key, expected = await store.open(Caller(), "chat"), []
    for mode, counted, readings in REQUESTS:
        session = await store.load(key)
        seq = session.record(RestartAsked())
        decision = Decision("restart", "edit") if "restart" in counted else Decision("pass", "none")
        tokens = Tokens(90, 30 if "restart" in counted else 90, 100, 10, cached=40).with_analyst(Usage(1, 9, 2, 1))
        record = TurnRecord(seq, seq, seq, time.time() - age, mode, decision, "complete", "big", counted)
        record = replace(record, tokens=tokens, prompt=[], waited="restart" in counted, analyst_model="small")
        await store.save(key, session, Entries(record))
        await reports.catch_up()
        metrics.observe(record)
        for reading in readings:
            await store.add_reading(key, seq, reading)
            metrics.analysed(record, reading)
            record = record.with_reading(reading)
        expected.append(record)

    assert await store.turns(key) == expected
    stats, row = await reports.stats(Caller(), Scope()), await reports.row(key)
    assert (stats.breaches, stats.shadow_breaches) == (Breaches(3, 1, 1 / 3), Breaches(1, 1, 1))
    assert (stats.reminders, stats.shadow_reminders, stats.waited, stats.degraded) == (1, 1, 1, 1)
    assert (row.reminders, row.degraded) == (1, 1)
    assert stats.bill == await reports.bill(key) == add_up(list(map(spending_of, expected)), PRICES)
    failure = stats.analyst_failure
    assert (failure.cause, failure.detail[:9], failure.ref) == ("analyst_timeout", "Too slow:", key.ref)
    assert (await reports.stats(Caller(owner="other"), Scope())).analyst_failure is None
    for mark in ("breach", "reminded", "degraded"):
        assert (await reports.sessions(Caller(), Search(mark=mark), None, 9))[0] == [row]

    families = text_string_to_metric_families(metrics.exposition().decode())
    found = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert [found["givens_replies_checked_total", mode] for mode in ("enforce", "shadow")] == [3, 1]
    assert [found["givens_replies_breaking_ledger_total", mode] for mode in ("enforce", "shadow")] == [1, 1]
    assert found["givens_reminders_total", ""] == found["givens_shadow_decisions_total", "reminder"] == 1
    assert found["givens_waited_turns_total",] == found["givens_degraded_turns_total",] == 1
    assert found["givens_model_tokens_total", "analyst", "cached_input"] == stats.bill.analyst.cached
    assert found["givens_model_tokens_total", "answerer", "output"] == stats.bill.answerer.completion


async def test_a_reading_for_an_erased_session_is_dropped(database):
    store = SqlStore(database)
    key = await store.open(Caller(), "chat")
    await store.erase(key)
    await store.add_reading(key, 1, FAILED)
    assert (await SqlReports(database).stats(Caller(), Scope())).analyst_failure is None

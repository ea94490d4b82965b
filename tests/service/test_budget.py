"""The analyst's budget. A second one on the same database stands for another worker, or for a restart."""

import asyncio

import pytest

from givens.bootstrap import migrated
from givens.core.ledger.events import Decision
from givens.service.budget import Budget
from givens.service.cost.prices import Price, Prices
from givens.service.errors import StoreError
from givens.service.ports import Caller
from givens.service.records import LateReading, Tokens, TurnRecord, Usage
from givens.settings import load_settings
from givens.store.accounts import SqlAccounts
from tests.support.operations import bearer
from tests.support.traffic import eventually

ANN, BOB = Caller(owner="ann"), Caller(owner="bob")
PRICES = Prices({"small": Price(0.01, 0, 0.1)})
DAY = 86_400


@pytest.fixture
async def accounts(database_url):
    async with migrated(load_settings(database=database_url)) as database:
        yield SqlAccounts(database)


def used(caller, tokens, model="small"):
    decision, tokens = Decision("pass", "none"), Tokens(analyst=tokens)
    return TurnRecord(
        1, 1, 1, 0, "enforce", decision, "complete", "m", tokens=tokens, analyst_model=model, payer=caller.payer
    )


async def test_workers_add_up_what_each_key_spent_and_a_restart_forgets_nothing(accounts):
    one, other, restarted = (Budget(accounts, PRICES, 100, None) for _ in range(3))
    one.observe(used(ANN, 60))
    other.analysed(used(ANN, 0), LateReading(Usage(1, 30, 0, 9)))
    for budget in (one, other, one, other):
        await budget.share()
    assert not any(budget.is_spent(ANN) for budget in (one, other))

    other.observe(used(ANN, 1))
    assert (other.is_spent(ANN), one.is_spent(ANN)) == (True, False)
    for budget in (other, one, restarted):
        await budget.share()
        assert (budget.is_spent(ANN), budget.is_spent(BOB)) == (True, False)


async def test_a_new_day_has_a_new_budget(accounts):
    now = 20_000 * DAY - 1
    budget = Budget(accounts, PRICES, 100, None, clock=lambda: now)
    budget.observe(used(ANN, 100))
    await budget.share()
    assert budget.is_spent(ANN)
    now += 1
    assert not budget.is_spent(ANN)
    await budget.share()
    assert not budget.is_spent(ANN)


async def test_a_budget_in_money_counts_priced_tokens_by_access_key(accounts):
    budget, team = Budget(accounts, PRICES, None, 1), Caller(owner="ann", access_key="team")
    budget.observe(used(team, 10**6, "unpriced"))
    budget.observe(used(team, 99))
    assert not budget.is_spent(team)
    budget.observe(used(Caller(owner="bob", access_key="team"), 2))
    assert (budget.is_spent(team), budget.is_spent(ANN)) == (True, False)


async def test_what_is_spent_while_the_database_is_down_or_slow_counts_once(accounts, monkeypatch):
    async def down(*_):
        raise StoreError

    budget = Budget(accounts, PRICES, 1000, None, clock=lambda: DAY)
    budget.observe(used(ANN, 1))
    with monkeypatch.context() as outage:
        outage.setattr(accounts, "add", down)
        await budget.share()
    await budget.share()
    budget.observe(used(ANN, 10))
    sharing = asyncio.create_task(budget.share())
    await asyncio.sleep(0)
    budget.observe(used(ANN, 100))
    await sharing
    await budget.share()
    assert (await accounts.totals(1, 0))["ann"].tokens == 111


async def test_past_the_budget_turns_are_answered_unread_on_every_replica(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr("givens.service.budget.SHARE_SECONDS", 0.02)
    settings = {"analyst_budget_tokens": 1, "prices": {"analyst": {"input": 10**6, "output": 10**6}}}
    one, other = await start_proxy(**settings), await start_proxy(**settings)
    first = one.conversation()
    assert (await first.say("Name a colour.")).degraded is None

    async def refused_by_the_other():
        return (await other.conversation(None).say("Name a fruit.")).degraded == "analyst_budget"

    await eventually(refused_by_the_other)
    asked = len(upstream.analysed)
    heard = await first.say("Name another.", reply="Teal.")
    assert (heard.text, heard.degraded, len(upstream.analysed)) == ("Teal.", "analyst_budget", asked)
    bill = await one.get(f"{first.path}/bill")
    assert bill["analyst"]["cost"] == bill["analyst"]["prompt"] + bill["analyst"]["completion"] > 0
    assert (bill["answerer"]["prompt"], bill["answerer"]["cost"], bill["unpriced"]) == (22, None, ["model"])
    assert (await one.conversation("else", headers=bearer("sk-other")).say("Name a tree.")).degraded is None

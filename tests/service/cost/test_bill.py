"""The bill, from records whose true cost can be worked out by hand."""

from givens.core.ledger.events import Decision
from givens.service.cost.bill import Charge, add_up, spending_of
from givens.service.cost.prices import Price, Prices
from givens.service.records import Tokens, TurnRecord, Usage

PRICES = Prices({"big": Price(10, 1, 100), "small": Price(1, 0, 2)})
PASS, RESTART = Decision("pass", "none"), Decision("restart", "conflict")
READ = Usage(2, 50, 30, 5)


def bill_for(records, prices):
    return add_up(list(map(spending_of, records)), prices)


def record(decision=PASS, mode="enforce", outcome="complete", model="big", analyst=READ, tokens=(), **fields):
    tokens = Tokens(*tokens[:4], cached=tokens[4] if tokens[4:] else None).with_analyst(analyst)
    fields = {"prompt": [], "analyst_model": "small"} | fields
    return TurnRecord(1, 1, 1, 0, mode, decision, outcome, model, tokens=tokens, **fields)


def test_an_unchanged_request_costs_what_it_would_have_and_the_analyst_comes_on_top():
    bill = bill_for([record(tokens=(90, 90, 100, 20, 60))], PRICES)
    assert bill.answerer == bill.without_proxy == Charge(1, 100, 60, 20, 400 + 60 + 2000)
    assert bill.analyst == Charge(2, 50, 30, 5, 20 + 10)
    assert (bill.cost, bill.unpriced) == (2490, [])


def test_with_no_restart_the_history_would_have_been_longer_but_cached():
    bill = bill_for([record(tokens=(100, 100, 200, 10, 100)), record(RESTART, tokens=(400, 50, 100, 10, 0))], PRICES)
    assert (bill.answerer.prompt, bill.answerer.cached) == (300, 100)
    assert (bill.without_proxy.prompt, bill.without_proxy.cached) == (200 + 800, 500)


def test_tools_do_not_grow_with_the_history():
    tools = [{"description": "x" * 3480}]
    restart = record(RESTART, tokens=(400, 100, 1100, 10), options={"tools": tools})
    assert bill_for([restart], PRICES).without_proxy.prompt == 1400


def test_a_block_costs_no_answer_but_would_have_had_one():
    block = record(Decision("block", "prerequisites"), tokens=(30, 0), prompt=None)
    bill = bill_for([block, record(tokens=(70, 70, 70, 20))], PRICES)
    assert bill.answerer == Charge(1, 70, 0, 20, 2700)
    assert bill.without_proxy == Charge(2, 100, 0, 40, 5000)


def test_shadow_mode_pays_for_the_clients_own_messages():
    bill = bill_for([record(RESTART, "shadow", tokens=(400, 50, 420, 10, 200))], PRICES)
    assert bill.answerer == bill.without_proxy


def test_estimates_stand_in_where_no_usage_was_reported_and_a_failure_costs_no_answer():
    reply = {"role": "assistant", "content": "word " * 70}
    bill = bill_for([record(tokens=(70, 70), reply=reply), record(outcome="failed", tokens=(70, 70))], PRICES)
    assert bill.answerer == bill.without_proxy
    assert (bill.answerer.calls, bill.answerer.prompt) == (1, 70)
    assert 70 < bill.answerer.completion < 140


def test_a_routed_request_is_billed_to_the_model_that_answered():
    bill = bill_for([record(tokens=(10, 10, 10, 1), routed_to="small")], PRICES)
    assert (bill.answerer.cost, bill.without_proxy.cost) == (12, 200)


def test_an_unknown_model_shows_tokens_alone():
    bill = bill_for([record(model="mine", tokens=(10, 10, 10, 1))], PRICES)
    assert bill.answerer == Charge(1, 10, 0, 1, None)
    assert (bill.cost, bill.unpriced) == (bill.analyst.cost, ["mine"])

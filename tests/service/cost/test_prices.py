"""Prices from LiteLLM's table and from the configuration."""

import subprocess
import sys

import pytest

from givens.service.cost.prices import Price, Prices
from givens.service.records import Usage
from givens.settings import SettingsError, load_settings

MILLION = 10**6


def test_cached_tokens_are_billed_at_their_own_price():
    assert Price(10, 1, 100).of(Usage(1, prompt=5, cached=3, completion=2)) == 2 * 10 + 3 * 1 + 2 * 100


@pytest.mark.parametrize("name", ["gpt-4o-mini", "GPT-4o-Mini", "openai/gpt-4o-mini"])
def test_a_listed_model_has_the_tables_price(name):
    assert Prices().cost(name, Usage(1, 2 * MILLION, MILLION, MILLION)) == pytest.approx(0.15 + 0.075 + 0.6)


@pytest.mark.parametrize("name", [None, "", "mine", "mine/gpt-4o-mini", "sample_spec", "text-embedding-3-small"])
def test_any_other_model_has_no_price(name):
    assert Prices().cost(name, Usage(1, 10, 0, 10)) is None


def test_the_configuration_beats_the_table_and_names_lead_to_their_models():
    prices = load_settings(
        prices={"GPT-4o": {"input": 1, "output": 2}, "free": {"input": 0, "output": 0}},
        models={
            "big": {"model": "gpt-4o"},
            "fast": {"model": "gpt-4o-mini"},
            "sonnet": {"provider": "anthropic", "model": "claude-sonnet-4-5"},
        },
    ).price_list()

    assert prices.of("gpt-4o") == prices.of("big") == Price(1 / MILLION, 1 / MILLION, 2 / MILLION)
    assert prices.of("fast") == Prices().of("gpt-4o-mini") is not None
    assert prices.of("sonnet") == Prices().of("claude-sonnet-4-5") is not None
    assert prices.cost("free", Usage(1, 10, 0, 10)) == 0


@pytest.mark.parametrize("price", [{"input": 1}, {"input": -1, "output": 1}, {"input": "inf", "output": 1}])
def test_a_price_that_makes_no_sense_is_refused_by_name(price):
    with pytest.raises(SettingsError, match=r"prices\.mine\."):
        load_settings(prices={"mine": price})


def test_the_table_is_read_without_importing_litellm():
    code = "from givens.service.models import *; import sys; print(len(listed_models()), 'litellm' in sys.modules)"
    count, imported = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split()
    assert (int(count) > 1000, imported) == (True, b"False")

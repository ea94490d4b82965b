import pytest
from aiohttp import web

from givens.core.chat.messages import tokens_in
from givens.evals.statistics import pooled
from tests.evals.replay.support import assistant, user
from tests.evals.support import completion


def share(conversations):
    return pooled([[(count, 1) for count in turns] for turns in conversations], share=True)


def test_a_share_of_nothing_still_has_an_upper_bound():
    figure = share([[0] * 5] * 20)
    assert (figure.value, figure.n, figure.conversations) == (0, 100, 20)
    assert (figure.low, figure.high) == pytest.approx((0, 0.037), abs=0.001)


def test_turns_that_fail_together_give_a_wider_interval():
    spread, clustered = share([[1, 0] * 5] * 10), share([[1] * 10, [0] * 10] * 5)
    assert spread.value == clustered.value == 0.5
    assert clustered.high - clustered.low > 2 * (spread.high - spread.low)


async def test_the_analyst_s_tokens_are_the_provider_s_and_a_repeated_system_message_counts_as_cached(replay, upstream):
    asked = []

    async def respond(request):
        asked.append((await request.json())["messages"])
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 10}}
        return web.json_response(completion("{}") | {"usage": usage})

    upstream.routes["/v1/chat/completions"] = respond
    rows = [{"model": "model", "messages": [user(f"Is {n} odd?"), assistant("Yes.")]} for n in (3, 5)]
    run = await replay(rows)
    chat, calls = sum(tokens_in(row["messages"]) for row in rows), len(asked)
    repeats = [now for at, now in enumerate(asked) if any(now[0] == before[0] for before in asked[:at])]
    cached = sum(1000 * tokens_in(one[:1]) // tokens_in(one) - 10 for one in repeats)
    assert cached > 0
    assert run.counts["analyst_tokens"] == (1050 * calls, chat)
    assert run.counts["analyst_tokens_uncached"] == (1040 * calls, chat)
    assert run.counts["analyst_tokens_uncached_estimate"] == (1040 * calls - cached, chat)


PRICES = """
[prices.model]
input = 10
cached_input = 1
output = 20
"""


async def test_the_bill_prices_each_side_and_counts_a_long_repeated_prefix_as_cached(replay):
    said = [user("Sum this up: " + "word " * 1500), assistant("Words."), user("Thanks."), assistant("Welcome.")]
    run = await replay([{"model": "model", "messages": said}], config=PRICES)
    bill, cached = run.summary["bill"], tokens_in(said[:1])
    cost = (10 * tokens_in(said[:3]) + cached + 20 * tokens_in(said[1::2])) / 1e6
    assert (bill["without_proxy"]["cached"], bill["without_proxy"]["cost"]) == (cached, pytest.approx(cost))
    assert sum(row["bill"]["answerer"]["cost"] for row in run.turns) == pytest.approx(bill["answerer"]["cost"])
    assert (bill["analyst"]["cost"], bill["unpriced"]) == (None, ["analyst"])
    assert "No price is known for analyst" in run.output

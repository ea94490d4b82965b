"""The bill: what the answering model and the analyst took, beside an estimate of the same traffic with no proxy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from givens.core.chat.messages import tokens_in, tokens_in_text
from givens.core.text.jsontext import dumps
from givens.service.cost.prices import Prices
from givens.service.records import TurnRecord, Usage

_Line: TypeAlias = tuple[str | None, Usage]
_UNNAMED = "unknown"


@dataclass(frozen=True, slots=True)
class Spending:
    """What one request took, or the sum of several that agree in the first four fields."""

    model: str
    """As the client named it."""
    routed_to: str | None
    analyst_model: str | None
    restarted: bool
    answer: Usage
    analyst: Usage
    direct_calls: int
    direct_prompt: int
    """The prompt tokens of the client's own messages."""


@dataclass(frozen=True, slots=True)
class Charge:
    calls: int
    prompt: int
    cached: int
    """The part of `prompt` that the provider read from its cache."""
    completion: int
    cost: float | None
    """Of the models that have a price. None if none of them has."""


@dataclass(frozen=True, slots=True)
class Bill:
    answerer: Charge
    analyst: Charge
    without_proxy: Charge
    cost: float | None
    """The answerer's and the analyst's together."""
    unpriced: list[str]
    """The models whose tokens are counted, but are in no cost."""
    currency: str = "USD"


def spending_of(record: TurnRecord) -> Spending:
    """Where the provider reported no usage, the proxy's own estimates stand in."""
    tokens, enforced = record.tokens, record.mode == "enforce"
    sent = tokens.sent if enforced else tokens.received
    answer, direct = Usage(), 0 if record.outcome == "failed" else tokens.received
    if tokens.prompt or (record.prompt is not None and record.outcome != "failed"):
        written = tokens.completion
        if written is None:
            written = tokens_in([record.reply]) if record.reply else 0
        answer = Usage(1, tokens.prompt or sent, tokens.cached or 0, written)
        direct = answer.prompt
        if sent and sent != tokens.received:
            direct = _rescaled(record, sent, answer.prompt)
    answer += record.repair.usage if record.repair else Usage()
    restarted = enforced and record.decision.action == "restart"
    return Spending(
        record.model, record.routed_to, record.analyst_model, restarted, answer, tokens.of_analyst, direct > 0, direct
    )


def _rescaled(record: TurnRecord, sent: int, reported: int) -> int:
    """The client's messages, at the rate at which the provider counted those that were sent in their place."""
    if not record.tokens.prompt:
        return record.tokens.received
    tools = tokens_in_text(dumps(record.options["tools"]).decode()) if record.options.get("tools") else 0
    return round(reported * (record.tokens.received + tools) / (sent + tools))


def add_up(spent: Sequence[Spending], prices: Prices) -> Bill:
    answers: list[_Line] = [(each.routed_to or each.model, each.answer) for each in spent]
    readings: list[_Line] = [(each.analyst_model, each.analyst) for each in spent]
    return bill_of(answers, readings, _without_proxy(spent), prices)


def bill_of(answers: list[_Line], readings: list[_Line], direct: list[_Line], prices: Prices) -> Bill:
    """Each line is a model and what it took: as the answerer, as the analyst, and with no proxy."""
    used = {model for model, usage in (*answers, *readings, *direct) if usage.tokens}
    return Bill(
        answerer=charge_of(answers, prices),
        analyst=charge_of(readings, prices),
        without_proxy=charge_of(direct, prices),
        cost=charge_of(answers + readings, prices).cost,
        unpriced=sorted({model or _UNNAMED for model in used if prices.of(model) is None}),
    )


def _without_proxy(spent: Sequence[Spending]) -> list[_Line]:
    """A blocked request would have had an answer of the usual length, and no restart would have missed the cache."""
    by_model = defaultdict(list)
    for each in spent:
        by_model[each.model].append(each)
    lines: list[_Line] = []
    for model, alike in by_model.items():
        answered = sum((each.answer for each in alike), Usage())
        extended = sum((each.answer for each in alike if not each.restarted), Usage())
        calls, prompt = sum(each.direct_calls for each in alike), sum(each.direct_prompt for each in alike)
        cached = max(answered.cached * min(prompt / (answered.prompt or 1), 1), _scaled(extended, prompt))
        completion = answered.completion * calls / (answered.calls or 1)
        lines.append((model, Usage(calls, prompt, round(cached), round(completion))))
    return lines


def _scaled(usage: Usage, prompt: int) -> float:
    """How much of `prompt` is cached, at the share that `usage` had."""
    return prompt * usage.cached / (usage.prompt or 1)


def charge_of(lines: Sequence[_Line], prices: Prices) -> Charge:
    total = sum((usage for _, usage in lines), Usage())
    costs = [prices.cost(model, usage) for model, usage in lines if usage.tokens]
    known = [cost for cost in costs if cost is not None]
    cost = None if costs and not known else round(sum(known, 0.0), 9)
    return Charge(total.calls, total.prompt, total.cached, total.completion, cost)

"""The tokens of each request, with Givens and with no proxy.

The recorded replies are played back, so the answering model's tokens are estimates, made in the same way for both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from givens.core.chat.messages import Message, tokens_in, tokens_in_text
from givens.core.text.jsontext import dumps
from givens.evals.calls import ModelCall
from givens.evals.replay.omissions import Omission
from givens.evals.replay.playing import Outcome, Played
from givens.service.cost.bill import Bill, bill_of
from givens.service.cost.prices import Prices
from givens.service.records import Usage

_SHORTEST_CACHED = 1024
"""In tokens. OpenAI and Anthropic cache no shorter prefix."""


@dataclass(frozen=True, slots=True)
class Metered:
    outcome: Outcome
    no_proxy: Usage
    answerer: Usage
    analyst: Usage
    analyst_cacheable: int
    """What the provider cached, or more where a call begins with the same system message as an earlier one."""
    later: bool
    """It is not the conversation's first request."""
    extends: bool | None
    """Its prompt begins with the whole of the one before. None unless there are two to compare."""
    repeated: int
    """How many messages at the start of its prompt are those of the prompt before."""
    newly_left_out: list[Omission]
    """What the prompt before still had. Reporting only this keeps a long conversation's report small."""


def meter(played: Sequence[Played]) -> list[list[Metered]]:
    openings: set[str] = set()
    return [list(_meter(one.outcomes, openings)) for one in played]


def bill(requests: Sequence[Metered], prices: Prices) -> Bill:
    return bill_of(
        [(one.outcome.record.routed_to or one.outcome.record.model, one.answerer) for one in requests],
        [(call.model, call.usage) for one in requests for call in one.outcome.analyst_calls],
        [(one.outcome.record.model, one.no_proxy) for one in requests],
        prices,
    )


def _meter(outcomes: Sequence[Outcome], openings: set[str]) -> Iterator[Metered]:
    received: list[Message] = []
    sent: list[Message] = []
    left_out: set[Omission] = set()
    for outcome in outcomes:
        messages, repeated = outcome.exchange.chat.messages, _shared(outcome.sent or [], sent)
        yield Metered(
            outcome=outcome,
            no_proxy=_usage(outcome, messages, received),
            answerer=_usage(outcome, outcome.sent, sent) if outcome.sent else Usage(),
            analyst=sum((call.usage for call in outcome.analyst_calls), Usage()),
            analyst_cacheable=sum(_cacheable(call, openings) for call in outcome.analyst_calls),
            later=bool(received),
            extends=repeated == len(sent) if sent and outcome.sent else None,
            repeated=repeated,
            newly_left_out=[omission for omission in outcome.left_out if omission not in left_out],
        )
        received, sent = messages, outcome.sent or sent
        left_out = set(outcome.left_out) if outcome.sent else left_out


def _usage(outcome: Outcome, prompt: list[Message], before: list[Message]) -> Usage:
    chat, reply = outcome.exchange.chat, outcome.exchange.reply
    tools = tokens_in_text(dumps(chat.tools).decode()) if chat.tools else 0
    repeated = tools + tokens_in(prompt[: _shared(prompt, before)]) if before else 0
    cached = repeated if repeated >= _SHORTEST_CACHED else 0
    return Usage(1, tools + tokens_in(prompt), cached, tokens_in([reply]) if reply else 0)


def _shared(prompt: list[Message], before: list[Message]) -> int:
    """How many messages at the start are the same, byte for byte."""
    same = (one is other or dumps(one) == dumps(other) for one, other in zip(prompt, before, strict=False))
    return sum(takewhile(bool, same))


def _cacheable(call: ModelCall, openings: set[str]) -> int:
    seen = call.opening in openings
    openings.add(call.opening)
    return max(call.usage.cached, call.opening_tokens if seen else 0)

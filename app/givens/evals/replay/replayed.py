"""What became of each request, and its tokens with Givens and with no proxy.

The recorded replies are played back, so the answering model's tokens are estimates, made in the same way for both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

from givens.core.chat.messages import Message, spoken_text, tokens_in
from givens.core.text.jsontext import dumps
from givens.evals.calls import ModelCall
from givens.evals.replay.conversations import Conversation, LoggedRequest
from givens.evals.replay.omissions import Omission, omissions
from givens.service.cost.bill import Bill, bill_of
from givens.service.cost.prices import Prices
from givens.service.records import TurnRecord, Usage
from givens.service.turn.decide import tool_tokens

_SHORTEST_CACHED = 1024
"""In tokens. OpenAI and Anthropic cache no shorter prefix."""


@dataclass(slots=True)
class Comparison:
    """A changed turn, answered both ways."""

    with_givens: str = ""
    without: str = ""
    scores: list[int] = field(default_factory=list)
    """One for each order: 1 if the judge preferred the answer with Givens, -1 if the other, and 0 for a tie."""
    reasons: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def verdict(self) -> Literal["win", "loss", "tie"] | None:
        """A judge that changes its mind with the order has found no difference."""
        if self.failure:
            return None
        return "win" if sum(self.scores) > 0 else "loss" if sum(self.scores) < 0 else "tie"


@dataclass
class Replayed:
    logged: LoggedRequest
    record: TurnRecord
    sent: list[Message]
    """Empty if the model would not have been called."""
    override: dict[str, Any] = field(default_factory=dict)
    """The fields of the request that its route would have changed."""
    analyst_calls: list[ModelCall] = field(default_factory=list)
    before: "Replayed | None" = field(default=None, repr=False)
    comparison: Comparison | None = None
    analyst_cacheable: int = 0
    """What the provider cached, or more where a call begins with the same system message as an earlier one."""

    @property
    def spoken(self) -> str | None:
        """What the client would have got in place of the model's reply."""
        reply = self.record.reply
        return spoken_text(reply) if reply and self.record.decision.action in ("block", "recap") else None

    @property
    def changed(self) -> bool:
        return self.spoken is not None or bool(self.override) or self.sent != self.logged.chat.messages

    @cached_property
    def left_out(self) -> list[Omission]:
        return omissions(self.logged.chat.messages, self.sent) if self.sent and self.changed else []

    @property
    def newly_left_out(self) -> list[Omission]:
        """What the prompt before still had. Reporting only this keeps a long conversation's report small."""
        known = set(self._asked_before.left_out if self._asked_before else ())
        return [omission for omission in self.left_out if omission not in known]

    @property
    def replies_left_out(self) -> list[int]:
        return sorted({omission.reply for omission in self.left_out if omission.reply})

    @property
    def needed_and_lost(self) -> list[int]:
        return [number for number in self.replies_left_out if number in self.logged.labels.needs]

    @cached_property
    def repeated(self) -> int:
        """How many messages at the start of its prompt are those of the prompt before."""
        return _shared(self.sent, self._asked_before.sent) if self._asked_before else 0

    @property
    def extends(self) -> bool | None:
        """Its prompt begins with the whole of the one before. None unless there are two to compare."""
        return self.repeated == len(self._asked_before.sent) if self.sent and self._asked_before else None

    @cached_property
    def no_proxy(self) -> Usage:
        return self._usage(self.logged.chat.messages, self.before.logged.chat.messages if self.before else [])

    @cached_property
    def answerer(self) -> Usage:
        return self._usage(self.sent, self._asked_before.sent if self._asked_before else []) if self.sent else Usage()

    @property
    def analyst(self) -> Usage:
        return sum((call.usage for call in self.analyst_calls), Usage())

    @cached_property
    def _asked_before(self) -> "Replayed | None":
        earlier = self.before
        while earlier and not earlier.sent:
            earlier = earlier.before
        return earlier

    def _usage(self, prompt: list[Message], before: list[Message]) -> Usage:
        chat, reply = self.logged.chat, self.logged.reply
        tools = tool_tokens(chat)
        repeated = tools + tokens_in(prompt[: _shared(prompt, before)]) if before else 0
        cached = repeated if repeated >= _SHORTEST_CACHED else 0
        return Usage(1, tools + tokens_in(prompt), cached, tokens_in([reply]) if reply else 0)


@dataclass(frozen=True, slots=True)
class Played:
    conversation: Conversation
    requests: list[Replayed]

    @property
    def turns(self) -> list[Replayed]:
        return [request for request in self.requests if request.logged.is_turn]


def note_cacheable(requests: Sequence[Replayed]) -> None:
    openings = set[str]()
    for request in requests:
        for call in request.analyst_calls:
            request.analyst_cacheable += max(call.usage.cached, call.opening_tokens if call.opening in openings else 0)
            openings.add(call.opening)


def bill(requests: Sequence[Replayed], prices: Prices) -> Bill:
    return bill_of(
        [(one.record.routed_to or one.record.model, one.answerer) for one in requests],
        [(call.model, call.usage) for one in requests for call in one.analyst_calls],
        [(one.record.model, one.no_proxy) for one in requests],
        prices,
    )


def _shared(prompt: list[Message], before: list[Message]) -> int:
    """How many messages at the start are the same, byte for byte."""
    same = (one is other or dumps(one) == dumps(other) for one, other in zip(prompt, before, strict=False))
    return sum(takewhile(bool, same))

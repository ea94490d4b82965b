"""Play one conversation through the pipeline, and note what became of each request."""

from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from givens.core.chat.messages import Message, spoken_text
from givens.core.text.jsontext import dumps, loads
from givens.evals.calls import ModelCall
from givens.evals.errors import CallError
from givens.evals.harness import WAIT_SECONDS, Harness
from givens.evals.replay.conversations import Conversation, Exchange
from givens.evals.replay.omissions import Omission, omissions
from givens.service.errors import RefusedError
from givens.service.ports import Caller
from givens.service.records import TurnRecord
from givens.service.upstream import Incoming, Outgoing, Upstream, Whole

_ROUTED = ("model", "reasoning_effort")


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


@dataclass(slots=True)
class Outcome:
    """Of one request."""

    exchange: Exchange
    record: TurnRecord
    sent: list[Message] | None
    """None if the model would not have been called."""
    spoken: str | None
    """What the client would have got in place of the model's reply."""
    override: dict[str, Any]
    """The fields of the request that its route would have changed."""
    left_out: list[Omission]
    analyst_calls: list[ModelCall]
    comparison: Comparison | None = None

    @property
    def changed(self) -> bool:
        return self.spoken is not None or bool(self.override) or self.sent != self.exchange.chat.messages

    @property
    def replies_left_out(self) -> list[int]:
        return sorted({omission.reply for omission in self.left_out if omission.reply})

    @property
    def needed_and_lost(self) -> list[int]:
        return [number for number in self.replies_left_out if number in self.exchange.labels.needs]


@dataclass(frozen=True, slots=True)
class Played:
    conversation: Conversation
    outcomes: list[Outcome]

    @property
    def turns(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.exchange.is_turn]


@dataclass(slots=True)
class Recording:
    """In the answering model's place. The analyst's calls go on."""

    calls: Upstream
    reply: Message | None = None
    asked: dict[str, Any] | None = None

    async def send(self, outgoing: Outgoing) -> Incoming:
        if outgoing.role == "analyst":
            return await self.calls.send(outgoing)
        self.asked = self.asked or loads(outgoing.body)
        choices = [{"index": 0, "message": self.reply, "finish_reason": "stop"}]
        return Whole(200 if self.reply else 502, {}, dumps({"choices": choices}))


async def play_back(conversation: Conversation, harness: Harness, profile: str | None = None) -> Played:
    """Raises CallError if the analyst's model cannot be reached, since that says nothing about the proxy."""
    session, recording = f"replay-{uuid4().hex}", Recording(harness.calls)
    saved: list[TurnRecord] = []
    outcomes = []
    async with harness.givens(transport=recording) as givens:
        services = await givens.open()
        services.turns.observers.append(saved.append)
        for exchange in conversation.exchanges:
            chat, recording.reply, recording.asked = exchange.chat, exchange.reply, None
            try:
                answer = await givens.complete(
                    model=chat.model, messages=chat.messages, session=session, profile=profile, extra_body=chat.options
                )
                if answer.givens.degraded and not saved:
                    raise CallError(f"A turn was not recorded: {answer.givens.degraded}")
            except RefusedError:
                # A recording with no reply, and a block for a client that takes no prose, have their records.
                if not saved:
                    raise
            await givens.settle(WAIT_SECONDS)
            if cause := harness.calls.outage(session):
                raise CallError(cause)
            # A client's own job has none.
            if saved:
                outcomes.append(_outcome(exchange, saved.pop(), recording.asked, harness.calls.take(session)))
        if outcomes:
            # What the analyst finds in a reply is added to the record later.
            records, _ = await services.ledgers.turns(Caller(), session, messages=False)
            by_seq = {record.seq: record for record in records}
            for outcome in outcomes:
                outcome.record = by_seq[outcome.record.seq]
    return Played(conversation, outcomes)


def _outcome(exchange: Exchange, record: TurnRecord, asked: dict[str, Any] | None, calls: list[ModelCall]) -> Outcome:
    chat, sent = exchange.chat, asked["messages"] if asked else None
    own = chat.options | {"model": chat.model}
    return Outcome(
        exchange=exchange,
        record=record,
        sent=sent,
        spoken=spoken_text(record.reply) if record.reply and record.decision.action in ("block", "recap") else None,
        override={name: asked[name] for name in _ROUTED if asked and asked.get(name) != own.get(name)},
        left_out=omissions(chat.messages, sent) if sent and sent != chat.messages else [],
        analyst_calls=[call for call in calls if not call.failed],
    )

"""Play one conversation through the pipeline, and note what became of each request."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from givens.core.chat.messages import Message, spoken_text
from givens.core.gate.policy import ModelOverride, Policy
from givens.evals.errors import CallError
from givens.evals.playback import WAIT_SECONDS, Pipeline
from givens.evals.replay.calls import CachedUpstream, ModelCall
from givens.evals.replay.conversations import Conversation, Exchange
from givens.evals.replay.omissions import Omission, omissions
from givens.service.errors import RefusedError
from givens.service.ports import Caller
from givens.service.records import TurnRecord
from givens.service.turn.plan import Forward, Hold, Reply, Respond, TurnRequest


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
    override: ModelOverride | None
    left_out: list[Omission]
    analyst_calls: list[ModelCall]
    waited: bool
    """For the analyst, before it went out."""
    comparison: Comparison | None = None

    @property
    def changed(self) -> bool:
        return self.spoken is not None or self.override is not None or self.sent != self.exchange.chat.messages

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


@dataclass(frozen=True, slots=True)
class Player:
    new_pipeline: Callable[[], Pipeline]
    policy: Policy
    window: Callable[[str], int | None] = lambda _: None
    upstream: CachedUpstream | None = None
    """The one that the analyst calls, if it is a model."""

    async def play(self, conversation: Conversation, session_id: str) -> Played:
        """Raises CallError if the analyst's model cannot be reached, since that says nothing about the proxy."""
        pipeline = self.new_pipeline()
        outcomes = [await self._request(pipeline, session_id, exchange) for exchange in conversation.exchanges]
        # What the analyst finds in a reply is added to the record later.
        records = {record.seq: record for record in await pipeline.records(session_id)}
        return Played(conversation, [replace(outcome, record=records[outcome.record.seq]) for outcome in outcomes])

    async def _request(self, pipeline: Pipeline, session_id: str, exchange: Exchange) -> Outcome:
        turns, chat = pipeline.turns, exchange.chat
        plan = await turns.planner.plan(
            TurnRequest(chat, Caller(), session_id, policy=self.policy, window=self.window(chat.model))
        )
        waited_for = self._calls(session_id)
        reply = Reply([exchange.reply], complete=True) if exchange.reply else Reply()
        plan = await turns.reviewer.review(plan, reply)
        if not isinstance(plan, Forward | Respond):
            raise RefusedError(500, "internal", "Givens met an error of its own, and would have relayed the request.")
        spoken = None
        if isinstance(plan, Respond | Hold):
            before = spoken_text(reply.choices[0]) if isinstance(plan, Hold) else ""
            spoken = "\n\n".join(filter(None, (before, plan.text)))
            # The next request still brings the recorded reply, which the proxy takes for a regenerated one.
            reply = Reply([{"role": "assistant", "content": spoken}], complete=True)
        await turns.finish(plan, reply)
        await turns.background.drain(WAIT_SECONDS)
        if self.upstream and (cause := self.upstream.outage(session_id)):
            raise CallError(cause)

        sent = plan.prompt.messages or chat.messages if isinstance(plan, Forward) else None
        [record] = await pipeline.records(session_id, last_only=True)
        return Outcome(
            exchange=exchange,
            record=record,
            sent=sent,
            spoken=spoken,
            override=plan.override if isinstance(plan, Forward) else None,
            left_out=omissions(chat.messages, sent) if sent and sent != chat.messages else [],
            analyst_calls=waited_for + self._calls(session_id),
            waited=record.waited or bool(waited_for),
        )

    def _calls(self, session_id: str) -> list[ModelCall]:
        return self.upstream.take(session_id) if self.upstream else []

"""Play one conversation through the pipeline, and note what became of each request."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from givens.core.chat.messages import Message
from givens.core.text.jsontext import dumps, loads
from givens.evals.errors import CallError
from givens.evals.harness import WAIT_SECONDS, Harness
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.replayed import Played, Replayed
from givens.service.errors import RefusedError
from givens.service.ports import Caller
from givens.service.records import TurnRecord
from givens.service.upstream import Incoming, Outgoing, Upstream, Whole

_ROUTED = ("model", "reasoning_effort")


@dataclass(slots=True)
class Recording:
    """In the answering model's place. The analyst's calls go on."""

    calls: Upstream
    reply: Message | None = None
    asked: dict[str, Any] = field(default_factory=dict)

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
    requests: list[Replayed] = []
    async with harness.givens(transport=recording) as givens:
        services = await givens.open()
        services.turns.observers.append(saved.append)
        for logged in conversation.requests:
            chat, recording.reply, recording.asked = logged.chat, logged.reply, {}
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
                asked, own = recording.asked, chat.options | {"model": chat.model}
                override = {name: asked[name] for name in _ROUTED if asked and asked.get(name) != own.get(name)}
                calls = [call for call in harness.calls.take(session) if not call.failed]
                before = requests[-1] if requests else None
                requests.append(Replayed(logged, saved.pop(), asked.get("messages", []), override, calls, before))
        if requests:
            # What the analyst finds in a reply is added to the record later.
            decisions, _ = await services.ledgers.decisions(Caller(), session, messages=False)
            by_seq = {record.seq: record for attempts in decisions for record in attempts}
            for request in requests:
                request.record = by_seq[request.record.seq]
    return Played(conversation, requests)

"""Play a recorded conversation through the real turn pipeline. The replies are the recorded ones."""

from dataclasses import dataclass, field

from givens.core.chat.messages import Message, text_of
from givens.core.gate.policy import Policy
from givens.core.ledger.state import Ledger
from givens.service.errors import AnalystError
from givens.service.ports import Caller, Store
from givens.service.records import TurnRecord
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Chat, Decided, Forward, Reply, Respond, TurnRequest

WAIT_SECONDS = 86_400
"""Nobody is waiting for a recorded turn, so only the limit on each model call applies."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    """The service on a store of its own. `bootstrap.memory_pipeline` makes one."""

    turns: Turns
    store: Store

    async def records(self, session_id: str, *, last_only: bool = False) -> list[TurnRecord]:
        return await self.store.turns(await self.store.open(Caller(), session_id), last_only=last_only)


@dataclass(slots=True)
class Playback:
    pipeline: Pipeline
    session_id: str
    model: str
    policy: Policy
    messages: list[Message] = field(default_factory=list)
    plans: list[Decided] = field(default_factory=list)

    async def say(self, text: str) -> Decided:
        """Raises AnalystError if the analyst cannot be reached, since that says nothing about its skill."""
        self.messages.append({"role": "user", "content": text})
        request = TurnRequest(Chat(self.model, list(self.messages)), Caller(), self.session_id, policy=self.policy)
        plan = await self.pipeline.turns.begin(request)
        assert isinstance(plan, Forward | Respond)
        if cause := next((cause for cause in plan.degraded if cause != "analyst_invalid"), None):
            raise AnalystError("unavailable", cause)
        self.plans.append(plan)
        return plan

    async def reply(self, text: str) -> None:
        """The recording goes on even where the gate spoke instead. The next turn then brings the reply along."""
        self.messages.append({"role": "assistant", "content": text})
        if isinstance(plan := self.plans[-1], Forward):
            await self.pipeline.turns.finish(plan, Reply(self.messages[-1:], complete=True))
            await self.pipeline.turns.background.drain(WAIT_SECONDS)

    async def ledger(self) -> Ledger:
        store = self.pipeline.store
        return (await store.load(await store.open(Caller(), self.session_id))).ledger

    async def analyst_tokens(self) -> int:
        records = await self.pipeline.records(self.session_id)
        recorded = {record.node for record in records}
        unrecorded = (plan.call.usage.tokens for plan in self.plans if plan.place.node not in recorded)
        return sum(record.tokens.analyst for record in records) + sum(unrecorded)


def prompt_text(plan: Decided) -> str:
    """All the text that the answering model gets."""
    sent = plan.prompt.messages or plan.request.chat.messages if isinstance(plan, Forward) else ()
    return "\n".join(map(text_of, sent))

"""Play a recorded conversation through the real turn pipeline. The replies are the recorded ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from givens.core.chat.messages import Message, text_of
from givens.core.gate.policy import Policy
from givens.core.ledger.state import Ledger
from givens.service.errors import AnalystError
from givens.service.ports import Analyst, Answerer, Caller, Store
from givens.service.records import TurnRecord
from givens.service.sessions.writer import Writer
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Chat, Decided, Forward, Reply, Respond, TurnRequest
from givens.service.turn.planner import TurnOptions
from tests.support.memory import MemoryStore

WAIT_SECONDS = 86_400
"""Nobody is waiting for a recorded turn, so only the limit on each model call applies."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    """The service on a store of its own."""

    turns: Turns
    store: Store

    async def records(self, session_id: str, *, last_only: bool = False) -> list[TurnRecord]:
        return await self.store.turns(await self.store.open(Caller(), session_id), last_only=last_only)


def memory_pipeline(analyst: Analyst, answerer: Answerer | None = None) -> Pipeline:
    store = MemoryStore()
    return Pipeline(Turns(store, Writer(store), analyst, answerer, TurnOptions(analyst_timeout=WAIT_SECONDS)), store)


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
        plan = await self.pipeline.turns.planner.plan(request)
        _check_reached(plan.degraded)
        assert isinstance(plan, Forward | Respond)
        self.plans.append(plan)
        return plan

    async def reply(self, text: str) -> None:
        """Most turns are read only now. If the gate said something else, the next turn brings the reply along."""
        self.messages.append({"role": "assistant", "content": text})
        if isinstance(plan := self.plans[-1], Forward) or (isinstance(plan, Respond) and plan.text == text):
            await self.pipeline.turns.finish(plan, Reply(self.messages[-1:], complete=True))
            await self.pipeline.turns.background.drain(WAIT_SECONDS)
            [record] = await self.pipeline.records(self.session_id, last_only=True)
            _check_reached(record.degraded.split(", ") if record.degraded else ())

    async def ledger(self) -> Ledger:
        store = self.pipeline.store
        return (await store.load(await store.open(Caller(), self.session_id))).ledger

    async def readings(self) -> list[tuple[int, bool]]:
        """For each turn, the analyst's tokens and whether it failed, before the reply or after it."""
        records = {record.node: record for record in await self.pipeline.records(self.session_id)}
        return [
            (record.tokens.analyst, bool(record.degraded))
            if (record := records.get(plan.place.node))
            else (plan.call.usage.tokens, bool(plan.degraded))
            for plan in self.plans
        ]


def _check_reached(degraded: Sequence[str]) -> None:
    if cause := next((cause for cause in degraded if cause != "analyst_invalid"), None):
        raise AnalystError("unavailable", cause)


def prompt_text(plan: Decided) -> str:
    """All the text that the answering model gets."""
    sent = plan.prompt.messages or plan.request.chat.messages if isinstance(plan, Forward) else ()
    return "\n".join(map(text_of, sent))

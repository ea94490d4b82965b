"""What happens once a reply is there: it is recorded, and then read by the analyst off the request's path."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.excerpt import reply_excerpt
from givens.core.chat.history import History
from givens.core.gate.tool_calls import UnsourcedArgument
from givens.core.ledger.items import Draft
from givens.core.ledger.session import Session
from givens.service.analysis import ask
from givens.service.errors import AnalystError, StoreError
from givens.service.ports import Analyst, Entries, SessionKey, Store
from givens.service.records import Mode, TurnRecord
from givens.service.sessions.writer import Writer
from givens.service.turn.plan import Plan, Reply
from givens.service.turn.record import enter


class Recorder:
    def __init__(self, store: Store, writer: Writer, analyst: Analyst, analyst_timeout: float) -> None:
        self._store, self._writer, self._analyst, self._timeout = store, writer, analyst, analyst_timeout
        self.observers: list[Callable[[TurnRecord], None]] = []
        self.token_observers: list[Callable[[Mode, int], None]] = []

    async def record(
        self,
        plan: Plan,
        key: SessionKey,
        history: History,
        reply: Reply,
        held: Sequence[UnsourcedArgument] = (),
        shadow_answer: str | None = None,
    ) -> tuple[Session, Draft] | None:
        """Returns the reply as a draft, if there is one for the analyst to read."""
        place, entries = plan.place, Entries()
        assert place is not None

        async def apply(session: Session) -> Entries:
            nonlocal entries
            if place.node not in session.nodes:
                raise StoreError("The session was erased during the request.")
            await self._writer.move(key, session, place.node)
            entries = enter(session, plan, place, history, reply, held)
            if shadow_answer and entries.record:
                entries = replace(entries, record=replace(entries.record, shadow_answer=shadow_answer))
            return entries

        session = await self._writer.change(key, apply, fresh=False)
        for observer in self.observers:
            if entries.record:
                observer(entries.record)
        draft = session.head_reply
        # An analyst that has just failed is not asked again at once.
        failing = any(cause.startswith("analyst") for cause in plan.degraded)
        return (session, draft) if draft and reply.complete and not failing else None

    async def read_reply(self, plan: Plan, key: SessionKey, session: Session, reply: Draft) -> None:
        call = replace(plan.call, tokens=0)
        proposal = await ask(self._analyst.read_reply(reply_excerpt(session.ledger, reply), call), self._timeout)

        async def apply(now: Session) -> None:
            # Once the conversation has moved on, the next turn has done this work or has gone without it.
            draft = now.ledger.drafts.get(reply.id)
            if now.head == reply.node and draft and not draft.read and not isinstance(proposal, AnalystError):
                apply_reply(now, draft, proposal)

        await self._writer.change(key, apply, fresh=False)
        if call.tokens:
            await self._store.add_analyst_tokens(key, reply.node, call.tokens)
            for observer in self.token_observers:
                observer(plan.mode, call.tokens)

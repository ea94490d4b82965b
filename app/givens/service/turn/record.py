"""Store how a request ended, and tell whoever watches."""

from collections.abc import Callable
from dataclasses import replace

from givens.core.analysis.backlog import is_mid_loop
from givens.core.ledger.session import Session
from givens.service.errors import StoreError
from givens.service.ports import Entries
from givens.service.records import TurnRecord
from givens.service.sessions.writer import Writer
from givens.service.turn.entries import enter
from givens.service.turn.plan import Decided, Reply


class Recorder:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.observers: list[Callable[[TurnRecord], None]] = []

    async def record(self, plan: Decided, reply: Reply, shadow_answer: str | None = None) -> TurnRecord | None:
        """Returns the record if the analyst should now read the reply, and whatever is unread before it."""
        place, key, entries = plan.place, plan.place.key, Entries()

        async def apply(session: Session) -> Entries:
            nonlocal entries
            if place.node not in session.nodes:
                raise StoreError("The session was erased during the request.")
            await self._writer.move(key, session, place.node)
            entries = enter(session, plan, reply)
            if shadow_answer and entries.record:
                entries = replace(entries, record=replace(entries.record, shadow_answer=shadow_answer))
            return entries

        session = await self._writer.change(key, apply, fresh=False)
        for observer in self.observers:
            if entries.record:
                observer(entries.record)
        # An analyst that has just failed is not asked again at once.
        failing = plan.place.waited and any(cause.startswith("analyst") for cause in plan.degraded)
        return None if failing or not reply.complete or is_mid_loop(session.head_reply) else entries.record

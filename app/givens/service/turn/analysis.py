"""Have the analyst read a turn, a reply or both, and enter what holds up: while a request waits, or after its reply."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from cachetools import LRUCache

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.apply_turn import apply_turn, leave_unsorted
from givens.core.analysis.backlog import Batch, next_batch
from givens.core.analysis.excerpt import reply_excerpt, turn_excerpt
from givens.core.analysis.proposals import Proposal
from givens.core.analysis.shapes import note_what_code_sees
from givens.core.chat.messages import text_of
from givens.core.gate.tools import describe
from givens.core.ledger.events import Broke
from givens.core.ledger.items import reply_id
from givens.core.ledger.session import Session
from givens.service.errors import AnalystError, ClashError, RefusedError, StoreError
from givens.service.log import log
from givens.service.ports import Analyst, Call, Caller, SessionKey, Store
from givens.service.records import Breach, LateReading, TurnRecord
from givens.service.sessions.writer import Writer
from givens.service.turn.analyst_guard import ask
from givens.service.turn.decide import Located


@dataclass(frozen=True, slots=True)
class Entered:
    session: Session
    failed: str | None = None
    """The cause, as a degraded request names it."""
    breaches: list[Broke] | None = None
    """None unless a reply was checked."""


class Analysis:
    def __init__(
        self, store: Store, writer: Writer, analyst: Analyst, timeout: float, budget_spent: Callable[[Caller], bool]
    ) -> None:
        self._store, self._writer, self._analyst, self._timeout = store, writer, analyst, timeout
        self.budget_spent = budget_spent
        self.observers: list[Callable[[TurnRecord, LateReading], None]] = []
        self._failures: LRUCache[int, str] = LRUCache(10_000)

    def last_failure(self, key: SessionKey) -> str | None:
        """A reading that fails after its response has ended can only be reported with the next one."""
        return self._failures.get(key.pk)

    async def after_reply(self, turn: Located, record: TurnRecord) -> None:
        """Read what is unread, up to and including the reply of `record`. The next turn may have begun already."""
        key, call = turn.key, turn.call.afresh()
        session, given_up = await self._store.load(key, fresh=False), set[str]()
        failed, breaches = None, None
        while record.seq in session.ledger.path and (batch := next_batch(session.ledger, record.number, given_up)):
            if self.budget_spent(turn.request.caller):
                break
            entered = await self.read(turn, call, session, batch, self._timeout)
            session = entered.session
            if batch.reply:
                given_up.add(batch.reply.id)
            if batch.reply and batch.reply.id == reply_id(record.seq) and entered.breaches is not None:
                breaches = tuple(Breach(found.item, found.quote or "") for found in entered.breaches)
            if entered.failed and batch.segments and batch.is_unread(session.ledger):
                failed = self._failures[key.pk] = entered.failed
                break
        if call.usage.calls or call.failure or breaches is not None:
            reading = LateReading(call.usage, call.analyst_model, breaches, failed, call.failure)
            await self._store.add_reading(key, record.seq, reading)
            for observer in self.observers:
                observer(record, reading)

    async def read(
        self,
        turn: Located,
        call: Call,
        session: Session,
        batch: Batch,
        seconds: float,
        *,
        at: int | None = None,
        may_block: bool = False,
    ) -> Entered:
        """It is entered at the node `at`, or else wherever the session's head is by then."""
        proposal = await ask(self._propose(turn, call, session, batch, may_block=may_block), seconds, call)
        if not isinstance(proposal, AnalystError):
            try:
                entered = await self._enter(turn, batch, at, partial(_apply, turn, batch, proposal))
            except (StoreError, ClashError, RefusedError):
                raise
            except Exception:
                log.exception("proposal_failed")
                proposal = AnalystError("invalid", "its reading could not be applied")
                call.failure = str(proposal)
            else:
                self._failures.pop(turn.key.pk, None)
                return entered
        # A turn that defeats the analyst a second time must not hold up all that follow it.
        if proposal.cause == "invalid" and batch.segments and batch.turn < session.ledger.turn.number:
            session = (await self._enter(turn, batch, at, lambda now: leave_unsorted(now, batch))).session
        return Entered(session, f"analyst_{proposal.cause}")

    async def _propose(self, turn: Located, call: Call, session: Session, batch: Batch, *, may_block: bool) -> Proposal:
        ledger, policy = session.ledger, turn.request.policy
        if batch.reply and not batch.segments:
            return Proposal(reply=await self._analyst.read_reply(reply_excerpt(ledger, batch.reply, policy), call))
        today = ledger.clock.today or datetime.now(ZoneInfo(ledger.clock.timezone or policy.timezone)).date()
        system, tools = _system(turn), describe(turn.request.chat.tools)
        return await self._analyst.read_turn(
            turn_excerpt(ledger, batch, policy, system, tools, may_block=may_block, today=today), call
        )

    async def _enter(
        self, turn: Located, batch: Batch, at: int | None, change: Callable[[Session], list[Broke] | None]
    ) -> Entered:
        breaches = None

        async def apply(session: Session) -> None:
            nonlocal breaches
            if at is not None:
                if at not in session.nodes:
                    raise StoreError("The session was erased during the request.")
                await self._writer.move(turn.key, session, at)
            breaches = change(session) if batch.is_unread(session.ledger) else None

        session = await self._writer.change(turn.key, apply, fresh=False)
        return Entered(session, breaches=breaches)


def _system(turn: Located) -> str:
    return "\n".join(map(text_of, turn.history.instructions))


def _apply(turn: Located, batch: Batch, proposal: Proposal, session: Session) -> list[Broke] | None:
    if batch.segments:
        apply_turn(session, batch, proposal, turn.request.policy, _system(turn))
    breaches = None
    if batch.reply and proposal.reply and not (reply := session.ledger.works[batch.reply.id]).read:
        # A reply that was read only in part is never reported as clean.
        breaches = apply_reply(session, reply, proposal.reply) or ([] if proposal.reply.whole else None)
    if session.ledger.goals[session.ledger.goal].shape:
        note_what_code_sees(session, (), has_tools=bool(turn.request.chat.tools))
    return breaches

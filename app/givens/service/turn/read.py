"""Bring a session up to date with a request: locate it, take in what is new, and have the analyst read it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.apply_turn import apply_turn
from givens.core.analysis.excerpt import reply_excerpt, turn_excerpt
from givens.core.analysis.intake import declare, keep_edits, take_in
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.core.analysis.rebase import rebased
from givens.core.chat.history import History, Step
from givens.core.chat.messages import text_of
from givens.core.gate.tool_calls import describe
from givens.core.ledger.items import Draft
from givens.core.ledger.locate import Position, locate
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.service.errors import AnalystError, ClashError
from givens.service.ports import Analyst, Call, SessionKey, Store
from givens.service.records import Mode
from givens.service.sessions.writer import Writer
from givens.service.turn.analyst_guard import ask
from givens.service.turn.plan import TurnRequest


@dataclass(frozen=True, slots=True)
class Located:
    """A request whose session has been found."""

    request: TurnRequest
    call: Call
    mode: Mode
    key: SessionKey
    history: History


@dataclass(frozen=True, slots=True)
class Read:
    turn: Located
    session: Session
    copies: dict[int, Step]
    position: Position
    degraded: tuple[str, ...] = ()


@dataclass(slots=True)
class _Findings:
    """The analyst's answers, kept in case they have to be applied again."""

    deadline: float
    before_asking: Callable[[Read], None] | None
    may_ask: bool = True
    reply: dict[str, ReplyProposal] = field(default_factory=dict)
    turn: tuple[Proposal, Ledger] | None = None
    degraded: tuple[str, ...] = ()

    @property
    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())


class Reader:
    def __init__(self, store: Store, writer: Writer, analyst: Analyst) -> None:
        self._store, self._writer, self._analyst = store, writer, analyst

    async def read(
        self,
        turn: Located,
        deadline: float,
        *,
        reply_too: bool,
        before_asking: Callable[[Read], None] | None = None,
    ) -> Read:
        """`reply_too`: also read the last reply, if its own pass is missing.

        `before_asking` sees the session just before the analyst reads the turn, and must not change it.
        """
        key, findings = turn.key, _Findings(deadline, before_asking)
        read = await self._apply(turn, await self._store.load(key), findings, reply_too=reply_too)
        try:
            if read.session.unsaved:
                await self._store.save(key, read.session)
        except ClashError:
            findings.may_ask = False

            async def again(session: Session) -> None:
                nonlocal read
                read = await self._apply(turn, session, findings, reply_too=reply_too)

            await self._writer.change(key, again)
        return read

    async def _apply(self, turn: Located, session: Session, findings: _Findings, *, reply_too: bool) -> Read:
        policy, key, history = turn.request.policy, turn.key, turn.history
        position = locate(history.steps, session.nodes)
        left, version = session.ledger, session.version
        await self._writer.move(key, session, position.node)
        new = history.steps[position.known :]
        copies = position.matched | take_in(session, new[:-1], policy)
        # Before the new turn is taken in, since it can only correct an assumption that is there already.
        if new and reply_too and (reply := _unread_reply(session)):
            await self._read_reply(turn, session, reply, findings)
        copies |= take_in(session, new[-1:], policy)
        if new and session.edited and session.ledger is not left:
            keep_edits(session, left, version)
        if new:
            self._writer.admit(session)
        declare(session, policy)
        read = Read(turn, session, copies, position)
        if session.ledger.unread and session.head == session.ledger.turn.node:
            if findings.may_ask and findings.before_asking:
                findings.before_asking(read)
            await self._read_turn(turn, session, findings)
        return replace(read, degraded=findings.degraded)

    async def _read_reply(self, turn: Located, session: Session, reply: Draft, findings: _Findings) -> None:
        if findings.may_ask:
            question = self._analyst.read_reply(reply_excerpt(session.ledger, reply), turn.call)
            if not isinstance(proposal := await ask(question, findings.seconds_left / 2), AnalystError):
                findings.reply[reply.id] = proposal
        if reply.id in findings.reply:
            apply_reply(session, reply, findings.reply[reply.id])

    async def _read_turn(self, turn: Located, session: Session, findings: _Findings) -> None:
        if findings.may_ask:
            system = "\n".join(map(text_of, turn.history.instructions))
            reading = turn_excerpt(session.ledger, system, describe(turn.request.chat.tools))
            proposal = await ask(self._analyst.read_turn(reading, turn.call), findings.seconds_left)
            if isinstance(proposal, AnalystError):
                findings.degraded = (f"analyst_{proposal.cause}",)
            else:
                findings.turn = proposal, session.ledger.copy()
                apply_turn(session, proposal)
        elif findings.turn:
            apply_turn(session, rebased(*findings.turn, session.ledger))


def _unread_reply(session: Session) -> Draft | None:
    reply = session.head_reply
    return reply if reply and not reply.read else None

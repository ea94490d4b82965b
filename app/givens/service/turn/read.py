"""Bring a session up to date with a request: locate it, take in what is new, and wait for the analyst if need be."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from givens.core.analysis.backlog import next_batch
from givens.core.analysis.intake import adds_more_than, declare, keep_edits, take_in
from givens.core.analysis.shapes import note_what_code_sees
from givens.core.chat.history import Step
from givens.core.chat.messages import tokens_in
from givens.core.gate.policy import Policy
from givens.core.gate.waiting import could_find_a_prerequisite, must_wait
from givens.core.ledger.locate import locate
from givens.core.ledger.session import Session
from givens.service.background import run
from givens.service.errors import too_many_items
from givens.service.sessions.writer import Writer
from givens.service.turn.analysis import Analysis
from givens.service.turn.decide import Located, TakenIn

_STEPS_ON_THE_LOOP, _TOKENS_ON_THE_LOOP = 20, 20_000


class TurnReader:
    def __init__(self, writer: Writer, analysis: Analysis, timeout: float) -> None:
        self._writer, self._analysis, self._timeout = writer, analysis, timeout

    async def read(
        self,
        turn: Located,
        earlier_work: Callable[[float], Awaitable[bool]] | None = None,
    ) -> TakenIn:
        """`earlier_work` waits for a reading that is under way, and says whether there was one."""
        taken = await self._take_in(turn)
        if taken.session.ledger.unread and self._analysis.budget_spent(turn.request.caller):
            turn.call.failure = "The analyst's budget for today is spent."
            return replace(taken, degraded=("analyst_budget",))
        if not _must_wait(taken):
            cause = self._analysis.last_failure(turn.key) if _is_behind(taken) else None
            return replace(taken, degraded=(cause,)) if cause else taken
        deadline, given_up = time.monotonic() + self._timeout, set[str]()
        if earlier_work and await earlier_work(self._timeout / 2):
            taken = await self._take_in(turn)
            # If that work has left its reply unread, asking again would only double the wait.
            given_up = {reply.id for reply in filter(None, [taken.session.ledger.last_reply()])}
        return await self._catch_up(replace(taken, waited=True), deadline, given_up)

    async def read_newest(
        self, taken: TakenIn, earlier_work: Callable[[float], Awaitable[bool]] | None = None
    ) -> TakenIn:
        """Read all that is unread, though the turn has been decided: its reply is to be checked against it."""
        turn = taken.turn
        if not taken.session.ledger.unread or taken.degraded or self._analysis.budget_spent(turn.request.caller):
            return taken
        deadline = time.monotonic() + self._timeout
        if earlier_work and await earlier_work(self._timeout / 2):
            taken = await self._take_in(turn)
        return await self._catch_up(taken, deadline, set(), decided=True)

    async def _take_in(self, turn: Located) -> TakenIn:
        """It is saved before any model is called, so a turn that is not read yet survives a crash."""
        policy, steps = turn.request.policy, turn.history.steps
        results: list[TakenIn] = []

        async def apply(session: Session) -> None:
            position = locate(steps, session.nodes)
            left, version = session.ledger, session.version
            await self._writer.move(turn.key, session, position.node)
            new = steps[position.known :]
            messages = [message for step in new for message in step.messages]
            heavy = len(new) > _STEPS_ON_THE_LOOP or tokens_in(messages) > _TOKENS_ON_THE_LOOP
            copies = position.matched | await run(partial(self._enter, session, new, policy), heavy=heavy)
            if new and session.edited and session.ledger is not left:
                keep_edits(session, left, version)
            if new:
                self._writer.admit(session)
                note_what_code_sees(session, messages, has_tools=bool(turn.request.chat.tools))
            declare(session, policy)
            results.append(TakenIn(turn, session, copies, bool(position.foreign)))

        known = self._writer.last_known(turn.request.caller, turn.key)
        await self._writer.change(turn.key, apply, fresh=not (known and _goes_on_from(known, steps)))
        return results[-1]

    def _enter(self, session: Session, new: Sequence[Step], policy: Policy) -> dict[int, Step]:
        if new and adds_more_than(self._writer.room_in(session), new, policy.context):
            raise too_many_items(self._writer.max_items)
        return take_in(session, new, policy)

    async def _catch_up(self, taken: TakenIn, deadline: float, given_up: set[str], *, decided: bool = False) -> TakenIn:
        """The oldest first, for as long as the rest could still change the decision."""
        turn, node = taken.turn, taken.session.head
        number = taken.session.ledger.turn.number
        while (decided or _must_wait(taken)) and (batch := next_batch(taken.session.ledger, number, given_up)):
            seconds = max(0, deadline - time.monotonic()) / (1 if batch.segments else 2)
            may_block = not decided and could_find_a_prerequisite(turn.request.policy, taken.situation)
            entered = await self._analysis.read(
                turn, turn.call, taken.session, batch, seconds, at=node, may_block=may_block
            )
            taken = replace(taken, session=entered.session)
            if batch.reply:
                given_up.add(batch.reply.id)
            if entered.failed and batch.segments and batch.is_unread(entered.session.ledger):
                return replace(taken, degraded=(entered.failed,))
        return taken


def _goes_on_from(session: Session, steps: Sequence[Step]) -> bool:
    """Then the request is sure to add to the session, and saving it shows whether the copy in memory was current."""
    if session.head is None:
        return session.version == 0
    return len(steps) > 1 and steps[-2].digest in session.nodes[session.head].digests


def _must_wait(taken: TakenIn) -> bool:
    return must_wait(taken.session.ledger, taken.turn.request.policy, taken.situation)


def _is_behind(taken: TakenIn) -> bool:
    ledger = taken.session.ledger
    return bool(ledger.unread) and ledger.items[ledger.unread[0]].source.turn < ledger.turn.number

"""One turn from start to end: `begin` decides, the web layer calls the model, `finish` records.

Neither raises because the analyst or the store failed. The plan is marked as degraded instead.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import structlog

from givens.core import grounding
from givens.core.accept_reply import accept_reply
from givens.core.decision import MAX_QUESTIONS
from givens.core.grounding import Untraced
from givens.core.history import History, digest, read_history
from givens.core.items import Draft
from givens.core.messages import Message, calls_of
from givens.core.reading import call_reading, reply_reading
from givens.core.session import Session, ledger_at
from givens.service.analysis import ask
from givens.service.background import Background
from givens.service.deciding import complete_plan
from givens.service.errors import AnalystError, ClashError, RefusedError, StoreError
from givens.service.finding import anchors_for, find_session, new_session_id, scoped
from givens.service.ports import Analyst, Answerer, Call, Caller, Entries, SessionKey, Store
from givens.service.reader import Reader
from givens.service.recording import digests_of, enter
from givens.service.records import Mode, TurnRecord
from givens.service.requests import Plan, Reply, TurnRequest
from givens.service.writing import Writer

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class TurnOptions:
    mode: Mode = "enforce"
    enforce_share: float = 1
    shadow_sample: float = 0
    analyst_timeout: float = 20


class Turns:
    def __init__(
        self, store: Store, writer: Writer, analyst: Analyst, answerer: Answerer, options: TurnOptions
    ) -> None:
        self._store, self._writer, self._analyst, self._answerer = store, writer, analyst, answerer
        self._options = options
        self._reader = Reader(store, writer, analyst)
        self.background = Background()
        self.observers: list[Callable[[TurnRecord], None]] = []
        """Told of each record once it is saved."""

    async def begin(self, request: TurnRequest) -> Plan:
        session_id = request.session_id or new_session_id()
        plan = Plan(request, session_id, Call(session_id, request.chat.model, request.caller.provider_key))
        if (request.mode or self._options.mode) == "off":
            return plan
        history = plan.history = read_history(request.chat.messages, request.policy.context)
        if not history.steps:
            return plan
        plan.mode = self._mode(request, session_id)
        try:
            if request.session_id:
                key = await self._store.open(request.caller, request.session_id)
            else:
                key = await find_session(self._store, request.caller, history.steps)
            plan.key, plan.session_id, plan.call.session_id = key, key.id, key.id
            plan.mode = self._mode(request, key.id)
            structlog.contextvars.bind_contextvars(session=key.id)
            if plan.mode == "enforce":
                deadline = time.monotonic() + self._options.analyst_timeout
                waited = await self.background.wait_for(key.pk, self._options.analyst_timeout / 2)
                read = await self._reader.read(plan, key, history, deadline, reply_too=not waited)
                complete_plan(plan, read, history)
                structlog.contextvars.bind_contextvars(turn=read.session.ledger.turn.number)
        except (StoreError, ClashError) as error:
            self._without_store(plan, error)
        return plan

    def watches_calls(self, plan: Plan) -> bool:
        """Whether a tool call has to wait for `doubts` before it goes to the client."""
        request = plan.request
        return (
            plan.place is not None
            and grounding.is_gated(request.chat.tools, request.policy, plan.place.ledger)
            and not plan.decision.waived
            and not request.proceed
        )

    async def doubts(self, plan: Plan, reply: Reply) -> list[Untraced]:
        """The arguments for which the reply's tool calls are to be held."""
        if not (plan.place and plan.history and self.watches_calls(plan) and any(map(calls_of, reply.choices))):
            return []
        request, ledger = plan.request, plan.place.ledger
        known = grounding.sources(ledger, plan.history, request.policy)
        found = grounding.untraced(reply.choices, request.chat.tools, known, ledger, request.policy)
        if certain := [doubt for doubt in found if doubt.certain]:
            return certain[:MAX_QUESTIONS]
        if not found or request.chat.needs_data:
            return []
        question = self._analyst.find_invented(call_reading(known, found), plan.call)
        invented = await ask(question, self._options.analyst_timeout)
        if isinstance(invented, AnalystError):
            plan.degrade(f"analyst_{invented.cause}")
            return []
        return [doubt for index, doubt in enumerate(found) if index in invented][:MAX_QUESTIONS]

    async def finish(self, plan: Plan, reply: Reply, held: Sequence[Untraced] = ()) -> None:
        """Call it once, before the response ends. With `held`, `reply` is the question that the client got."""
        if not (plan.key and plan.history):
            return
        try:
            if plan.mode == "shadow":
                await self._leave_for_later(plan, plan.key, plan.history, reply)
            elif draft := await self._record(plan, plan.key, plan.history, reply, held):
                self.background.start(plan.key.pk, self._read_reply(plan, plan.key, *draft))
        except (StoreError, ClashError) as error:
            log.warning("store_failed", detail=str(error))
            plan.degrade("store")

    async def history_of(self, caller: Caller, response_id: str) -> tuple[str, list[Message]] | None:
        """The session in which a response was given, and the conversation up to and including it."""
        key = scoped(caller, response_id)
        anchor = (await self._store.anchors([key])).get(key)
        if not (anchor and anchor.session and anchor.node):
            return None
        session = await self._store.load(anchor.session)
        ledger = session.ledger
        if session.head != anchor.node:
            ledger = ledger_at(anchor.node, session.nodes, await self._store.log(anchor.session))
        return anchor.session.id, [message for said in ledger.path.values() for message in said.messages]

    def _mode(self, request: TurnRequest, session_id: str) -> Mode:
        options = self._options
        if request.mode or options.mode != "enforce" or options.enforce_share >= 1:
            return request.mode or options.mode
        return "enforce" if int(digest(session_id)[:8], 16) < options.enforce_share * 2**32 else "shadow"

    def _without_store(self, plan: Plan, error: Exception) -> None:
        """The client's own messages go out, and the session catches up from them on a later request."""
        log.warning("store_failed", detail=str(error))
        request = plan.request
        known = self._store.last_known(request.caller, plan.session_id)
        declared = request.policy.prerequisites or (known and any(i.declared for i in known.ledger.prerequisites()))
        if declared and plan.mode == "enforce" and request.policy.gate != "off" and not request.proceed:
            message = "The database is unavailable, so the prerequisites of this conversation cannot be checked."
            raise RefusedError(503, "store_unavailable", message) from error
        plan.key = None
        plan.degrade("store")

    async def _record(
        self,
        plan: Plan,
        key: SessionKey,
        history: History,
        reply: Reply,
        held: Sequence[Untraced] = (),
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
        draft = session.ledger.drafts.get(f"r{session.head}")
        # An analyst that has just failed is not asked again at once.
        failing = any(cause.startswith("analyst") for cause in plan.degraded)
        return (session, draft) if draft and reply.complete and not failing else None

    async def _read_reply(self, plan: Plan, key: SessionKey, session: Session, reply: Draft) -> None:
        call = replace(plan.call, tokens=0)
        question = self._analyst.read_reply(reply_reading(session.ledger, reply), call)
        proposal = await ask(question, self._options.analyst_timeout)

        async def apply(now: Session) -> None:
            # Once the conversation has moved on, the next turn has done this work or has gone without it.
            if (
                now.head == reply.node
                and not now.ledger.drafts[reply.id].read
                and not isinstance(proposal, AnalystError)
            ):
                accept_reply(now, now.ledger.drafts[reply.id], proposal)

        await self._writer.change(key, apply, fresh=False)
        if call.tokens:
            await self._store.add_analyst_tokens(key, reply.node, call.tokens)

    async def _leave_for_later(self, plan: Plan, key: SessionKey, history: History, reply: Reply) -> None:
        """Only what the next request needs in order to find the session is written now."""
        caller = plan.request.caller
        replied = (value for choice in reply.choices for value in digests_of(history, choice))
        await self._store.mark(
            key, [anchor for value in replied for anchor in anchors_for(caller, history.steps, value)]
        )
        self.background.start(key.pk, self._shadow(replace(plan, degraded=[]), key, history, reply))

    async def _shadow(self, plan: Plan, key: SessionKey, history: History, reply: Reply) -> None:
        deadline = time.monotonic() + self._options.analyst_timeout
        complete_plan(plan, await self._reader.read(plan, key, history, deadline, reply_too=True), history)
        answer = None
        if plan.decision.action == "restart" and plan.prompt.messages and random.random() < self._options.shadow_sample:
            try:
                answer = await self._answerer.answer(
                    plan.prompt.messages, plan.request.chat.options, replace(plan.call)
                )
            except RefusedError as error:
                log.warning("shadow_answer_failed", code=error.code)
        if draft := await self._record(plan, key, history, reply, shadow_answer=answer):
            await self._read_reply(plan, key, *draft)

"""One turn from start to end: `begin` decides, the web layer calls the model, `finish` records.

Neither raises because the analyst or the store failed. The plan is marked as degraded instead.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import structlog

from givens.core.chat.history import History, digest, read_history
from givens.core.chat.messages import Message
from givens.core.gate.tool_calls import UnsourcedArgument
from givens.core.ledger.session import ledger_at
from givens.service.background import Background
from givens.service.errors import ClashError, RefusedError, StoreError
from givens.service.ports import Analyst, Answerer, Call, Caller, SessionKey, Store
from givens.service.records import Mode
from givens.service.sessions.lookup import find_session, new_session_id, scoped
from givens.service.sessions.writer import Writer
from givens.service.settling import Recorder
from givens.service.turn import tool_gate
from givens.service.turn.decide import complete_plan
from givens.service.turn.plan import Plan, Reply, TurnRequest
from givens.service.turn.read import Read, Reader
from givens.service.turn.shadow import Shadow

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class TurnOptions:
    mode: Mode = "enforce"
    enforce_share: float = 1
    shadow_sample: float = 0
    analyst_timeout: float = 20
    max_messages: int = 10_000
    speculate: bool = False


class Turns:
    def __init__(
        self, store: Store, writer: Writer, analyst: Analyst, answerer: Answerer, options: TurnOptions
    ) -> None:
        self._store, self._analyst, self._options = store, analyst, options
        self.background = Background()
        self._reader = Reader(store, writer, analyst)
        self._recorder = Recorder(store, writer, analyst, options.analyst_timeout)
        self._shadow = Shadow(
            store,
            self._reader,
            self._recorder,
            answerer,
            self.background,
            sample=options.shadow_sample,
            analyst_timeout=options.analyst_timeout,
        )
        self.observers = self._recorder.observers
        """Told of each record once it is saved."""
        self.token_observers = self._recorder.token_observers
        """Told of the analyst's tokens that are spent after that."""

    async def begin(self, request: TurnRequest, on_guess: Callable[[Plan], None] | None = None) -> Plan:
        """`on_guess` is told the likely plan while the analyst reads, if the options ask for that."""
        if len(request.chat.messages) > self._options.max_messages:
            message = f"The request has more than the limit of {self._options.max_messages:,} messages."
            raise RefusedError(422, "too_many_messages", message, "messages")
        session_id = request.session_id or new_session_id()
        plan = Plan(request, session_id, Call(session_id, request.chat.model, request.caller.provider_key))
        if (request.mode or self._options.mode) == "off":
            return plan
        history = plan.history = read_history(request.chat.messages, request.policy.context)
        if not history.steps:
            return plan
        plan.mode = self.mode_for(request.mode, session_id)
        try:
            if request.session_id:
                key = await self._store.open(request.caller, request.session_id)
            else:
                key = await find_session(self._store, request.caller, history.steps)
            plan.key, plan.session_id, plan.call.session_id = key, key.id, key.id
            plan.mode = self.mode_for(request.mode, key.id)
            structlog.contextvars.bind_contextvars(session=key.id)
            if plan.mode == "enforce":
                await self._decide(plan, key, history, on_guess if self._options.speculate else None)
        except (StoreError, ClashError) as error:
            self._without_store(plan, error)
        return plan

    async def _decide(
        self, plan: Plan, key: SessionKey, history: History, on_guess: Callable[[Plan], None] | None
    ) -> None:
        def guess(unread: Read) -> None:
            # What would be decided if the analyst found nothing.
            likely = replace(plan, degraded=[])
            complete_plan(likely, unread, history)
            if on_guess and likely.speech is None:
                on_guess(likely)

        deadline = time.monotonic() + self._options.analyst_timeout
        waited = await self.background.wait_for(key.pk, self._options.analyst_timeout / 2)
        read = await self._reader.read(
            plan, key, history, deadline, reply_too=not waited, before_asking=guess if on_guess else None
        )
        complete_plan(plan, read, history)
        structlog.contextvars.bind_contextvars(turn=read.session.ledger.turn.number)

    def watches_calls(self, plan: Plan) -> bool:
        """Whether a tool call has to wait for `doubts` before it goes to the client."""
        return tool_gate.watches_calls(plan)

    async def doubts(self, plan: Plan, reply: Reply) -> list[UnsourcedArgument]:
        """The arguments for which the reply's tool calls are to be held."""
        return await tool_gate.doubts(plan, reply, self._analyst, self._options.analyst_timeout)

    async def finish(self, plan: Plan, reply: Reply, held: Sequence[UnsourcedArgument] = ()) -> None:
        """Call it once, before the response ends. With `held`, `reply` is the question that the client got."""
        if not (plan.key and plan.history):
            return
        try:
            if plan.mode == "shadow":
                await self._shadow.leave_for_later(plan, plan.key, plan.history, reply)
            elif draft := await self._recorder.record(plan, plan.key, plan.history, reply, held):
                self.background.start(plan.key.pk, self._recorder.read_reply(plan, plan.key, *draft))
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

    async def latest_history(self, caller: Caller, session_id: str) -> list[Message]:
        """The conversation up to its last reply. Empty if the caller has no such session."""
        key = await self._store.find(caller, session_id)
        path = list((await self._store.load(key)).ledger.path.values()) if key else []
        while path and not path[-1].is_reply:
            path.pop()
        return [message for said in path for message in said.messages]

    def mode_for(self, requested: Mode | None, session_id: str) -> Mode:
        options = self._options
        if requested or options.mode != "enforce" or options.enforce_share >= 1:
            return requested or options.mode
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

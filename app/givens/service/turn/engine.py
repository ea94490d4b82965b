"""One turn from start to end: `begin` decides, the web layer calls the model, `finish` records.

Neither raises because the analyst or the store failed. The plan is marked as degraded instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog

from givens.core.chat.history import digest
from givens.core.chat.messages import Message
from givens.core.ledger.session import ledger_at
from givens.service.background import Background
from givens.service.errors import ClashError, RefusedError, StoreError
from givens.service.offload import run
from givens.service.ports import Analyst, Answerer, Call, Caller, Store
from givens.service.records import Mode
from givens.service.sessions.histories import Histories
from givens.service.sessions.lookup import find_session, new_session_id, scoped
from givens.service.sessions.writer import Writer
from givens.service.turn import tool_gate
from givens.service.turn.analysis import Analysis
from givens.service.turn.decide import make_plan
from givens.service.turn.plan import Bypass, Decided, Forward, Observe, Plan, Reply, TurnRequest
from givens.service.turn.read import Reader
from givens.service.turn.record import Recorder
from givens.service.turn.shadow import Shadow
from givens.service.turn.situation import Located, Read

log = structlog.get_logger()

_NODES_ON_THE_LOOP = 2000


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
        self,
        store: Store,
        writer: Writer,
        analyst: Analyst,
        answerer: Answerer,
        options: TurnOptions,
        budget_spent: Callable[[Caller], bool] = lambda _: False,
    ) -> None:
        self._store, self._analyst, self._options = store, analyst, options
        self.background = Background()
        self._histories = Histories()
        self._analysis = Analysis(store, writer, analyst, options.analyst_timeout, budget_spent)
        self._reader = Reader(writer, self._analysis, options.analyst_timeout)
        self._recorder = Recorder(writer)
        self._shadow = Shadow(
            store, self._reader, self._analysis, self._recorder, answerer, self.background, sample=options.shadow_sample
        )
        self.observers = self._recorder.observers
        """Told of each record once it is saved."""
        self.reading_observers = self._analysis.observers
        """Told of what the analyst adds to a record after that."""

    async def begin(self, request: TurnRequest, on_guess: Callable[[Forward], None] | None = None) -> Plan:
        """`on_guess` is told the likely plan while the analyst reads, if the options ask for that."""
        if len(request.chat.messages) > self._options.max_messages:
            message = f"The request has more than the limit of {self._options.max_messages:,} messages."
            raise RefusedError(422, "too_many_messages", message, "messages")
        session_id, caller = request.session_id or new_session_id(), request.caller
        call = Call(session_id, request.chat.model, caller.provider_key, caller, request.account, request.query)
        switched_off = (request.mode or self._options.mode) == "off"
        if switched_off or not (history := await self._histories.read(request)).steps:
            return Bypass(request=request, call=call, mode="off")
        try:
            if request.session_id:
                key = await self._store.open(request.caller, request.session_id)
            else:
                key = await find_session(self._store, request.caller, history.steps)
            call.session_id = key.id
            structlog.contextvars.bind_contextvars(session=key.id)
            if self.mode_for(request.mode, key.id) == "shadow":
                return Observe(request=request, call=call, mode="shadow", key=key, history=history)
            turn = Located(request, call, "enforce", key, history)
            return await self._decide(turn, on_guess if self._options.speculate else None)
        except (StoreError, ClashError) as error:
            log.warning("store_failed", detail=str(error))
            return self._without_ledger(request, call, "store", error)
        except RefusedError:
            raise
        except Exception as error:
            log.exception("turn_failed")
            return self._without_ledger(request, call, "internal", error)

    async def _decide(self, turn: Located, on_guess: Callable[[Forward], None] | None) -> Decided:
        def guess(unread: Read) -> None:
            # What would be decided if the analyst found nothing.
            if on_guess and isinstance(likely := make_plan(unread), Forward):
                on_guess(likely)

        earlier_work = partial(self.background.wait_for, turn.key.pk)
        read = await self._reader.read(turn, earlier_work, guess if on_guess else None)
        structlog.contextvars.bind_contextvars(turn=read.session.ledger.turn.number)
        return await run(partial(make_plan, read), heavy=len(read.session.ledger.path) > _NODES_ON_THE_LOOP)

    async def review(self, plan: Plan, reply: Reply) -> Plan:
        """The plan from here on, now that the model has replied: a `Hold` if its tool calls must not run."""
        if not isinstance(plan, Forward):
            return plan
        try:
            return await tool_gate.review(plan, reply, self._analyst, self._options.analyst_timeout)
        except RefusedError:
            raise
        except Exception:
            # An operator who declares a prerequisite or a strict tool relies on no call getting past unchecked.
            if "strict" in plan.request.policy.tools.values() or plan.place.ledger.prerequisites():
                raise
            log.exception("review_failed")
            return plan.degraded_by("internal")

    async def finish(self, plan: Plan, reply: Reply) -> Plan:
        """Call it once, before the response ends, with what the client got. The plan comes back, perhaps degraded."""
        try:
            if isinstance(plan, Observe):
                await self._shadow.leave_for_later(plan, reply)
            elif not isinstance(plan, Bypass) and (record := await self._recorder.record(plan, reply)):
                turn = Located(plan.request, plan.call, plan.mode, plan.place.key, plan.place.history)
                self.background.start(turn.key.pk, self._analysis.after_reply(turn, record))
        except (StoreError, ClashError) as error:
            log.warning("store_failed", detail=str(error))
            return plan.degraded_by("store")
        except Exception:
            log.exception("record_failed")
            return plan.degraded_by("internal")
        return plan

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

    def _without_ledger(self, request: TurnRequest, call: Call, cause: str, error: Exception) -> Bypass:
        """The client's own messages go out, and the session catches up from them on a later request."""
        mode = self.mode_for(request.mode, call.session_id)
        known = self._store.last_known(request.caller, call.session_id)
        declared = request.policy.prerequisites or (known and any(i.declared for i in known.ledger.prerequisites()))
        if declared and mode == "enforce" and request.policy.gate != "off" and not request.proceed:
            message = "The ledger cannot be read, so the prerequisites of this conversation cannot be checked."
            raise RefusedError(503, "store_unavailable", message) from error
        return Bypass(request=request, call=call, mode=mode, degraded=(cause,))

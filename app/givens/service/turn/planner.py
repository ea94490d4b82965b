"""From a request to a plan: locate its session, read what is new, and decide."""

from dataclasses import dataclass, replace
from functools import partial

import structlog

from givens.core.chat.history import History, digest
from givens.core.gate import jobs
from givens.core.ledger.state import Ledger
from givens.service.background import Background, run
from givens.service.errors import ClashError, RefusedError, StoreError
from givens.service.log import log
from givens.service.ports import Call, Store
from givens.service.records import Mode
from givens.service.sessions.histories import Histories
from givens.service.sessions.lookup import find_session, new_session_id
from givens.service.turn.decide import Located, make_plan
from givens.service.turn.plan import Bypass, Decided, Forward, Observe, Plan, TurnRequest
from givens.service.turn.read import TurnReader

_NODES_ON_THE_LOOP = 2000


@dataclass(frozen=True, slots=True)
class TurnOptions:
    mode: Mode = "enforce"
    enforce_share: float = 1
    shadow_sample: float = 0
    analyst_timeout: float = 20
    max_messages: int = 10_000


class Planner:
    def __init__(self, store: Store, reader: TurnReader, background: Background, options: TurnOptions) -> None:
        self._store, self._reader, self._background, self._options = store, reader, background, options
        self._histories = Histories()

    async def plan(self, request: TurnRequest) -> Plan:
        """If the analyst or the store fails, the plan is marked as degraded. Raises RefusedError."""
        if len(request.chat.messages) > self._options.max_messages:
            message = f"The request has more than the limit of {self._options.max_messages:,} messages."
            raise RefusedError(422, "too_many_messages", message, "messages")
        session_id, caller = request.session_id or new_session_id(), request.caller
        call = Call(session_id, request.chat.model, caller.provider_key, caller, request.account, request.query)
        switched_off = (request.mode or self._options.mode) == "off"
        if switched_off or not (history := await self._histories.read(request)).steps:
            return Bypass(request=request, call=call, mode="off")
        try:
            if await self._is_a_job(request, history):
                return Bypass(request=request, call=call, mode="off")
            if request.session_id:
                key = await self._store.open(request.caller, request.session_id)
            else:
                key = await find_session(self._store, request.caller, history.steps)
            call.session_id = key.id
            structlog.contextvars.bind_contextvars(session=key.id)
            if self.mode_for(request.mode, key.id) == "shadow":
                return Observe(request=request, call=call, mode="shadow", key=key, history=history)
            return await self._decide(Located(request, call, "enforce", key, history))
        except (StoreError, ClashError) as error:
            log.warning("store_failed", detail=str(error))
            return self._without_ledger(request, call, "store", error)
        except RefusedError:
            raise
        except Exception as error:
            log.exception("turn_failed")
            return self._without_ledger(request, call, "internal", error)

    async def _is_a_job(self, request: TurnRequest, history: History) -> bool:
        policy, is_lone = request.policy, len(history.steps) == 1
        if jobs.system_prompt_opens_a_job(history, policy):
            return True
        opens_as_one = jobs.newest_message_opens_a_job(history, policy)
        if not (opens_as_one or (is_lone and request.session_id)):
            return False
        if request.session_id:
            key = await self._store.find(request.caller, request.session_id)
        else:
            key = None if is_lone else await find_session(self._store, request.caller, history.steps)
        ledger = (await self._store.load(key)).ledger if key else Ledger()
        enforced = not request.proceed and self.mode_for(request.mode, key.id if key else "") == "enforce"
        questions = jobs.open_questions(ledger, policy) if enforced else []
        if not jobs.quotes_the_conversation(history, ledger):
            return opens_as_one and not questions
        if questions:
            # As a turn, it would take the conversation's place in the ledger.
            raise RefusedError(422, "prerequisites_missing", "\n".join(questions))
        return True

    async def _decide(self, turn: Located) -> Decided:
        earlier_work = partial(self._background.wait_for, turn.key.pk)
        taken = await self._reader.read(turn, earlier_work)
        structlog.contextvars.bind_contextvars(turn=taken.session.ledger.turn.number)
        plan = await run(partial(make_plan, taken), heavy=len(taken.session.ledger.path) > _NODES_ON_THE_LOOP)

        async def read_newest() -> tuple[Ledger, tuple[str, ...]]:
            later = await self._reader.read_newest(taken, earlier_work)
            return later.session.ledger, later.degraded

        return (
            replace(plan, read_newest=read_newest) if isinstance(plan, Forward) and plan.place.ledger.unread else plan
        )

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

"""Shadow mode: the request has gone out unchanged, and is read and decided afterwards."""

import random
import time
from dataclasses import replace

import structlog

from givens.core.chat.history import History
from givens.service.background import Background
from givens.service.errors import RefusedError
from givens.service.ports import Answerer, SessionKey, Store
from givens.service.sessions.lookup import anchors_for
from givens.service.settling import Recorder
from givens.service.turn.decide import complete_plan
from givens.service.turn.plan import Plan, Reply
from givens.service.turn.read import Reader
from givens.service.turn.record import digests_of

log = structlog.get_logger()

# Each waiting job holds a whole request. One that is dropped is made up for from the next request's history.
_MOST_WAITING = 2000


class Shadow:
    def __init__(
        self,
        store: Store,
        reader: Reader,
        recorder: Recorder,
        answerer: Answerer,
        background: Background,
        *,
        sample: float,
        analyst_timeout: float,
    ) -> None:
        self._store, self._reader, self._recorder, self._answerer = store, reader, recorder, answerer
        self._background, self._sample, self._timeout = background, sample, analyst_timeout

    async def leave_for_later(self, plan: Plan, key: SessionKey, history: History, reply: Reply) -> None:
        """Only what the next request needs in order to find the session is written now."""
        caller = plan.request.caller
        replied = (value for choice in reply.choices for value in digests_of(history, choice))
        await self._store.mark(
            key, [anchor for value in replied for anchor in anchors_for(caller, history.steps, value)]
        )
        if len(self._background) < _MOST_WAITING:
            self._background.start(key.pk, self._decide(replace(plan, degraded=[]), key, history, reply))
        else:
            log.warning("background_job_dropped", detail="Too many turns are waiting to be read.")

    async def _decide(self, plan: Plan, key: SessionKey, history: History, reply: Reply) -> None:
        deadline = time.monotonic() + self._timeout
        complete_plan(plan, await self._reader.read(plan, key, history, deadline, reply_too=True), history)
        answer = None
        if plan.decision.action == "restart" and plan.prompt.messages and random.random() < self._sample:
            try:
                answer = await self._answerer.answer(
                    plan.prompt.messages, plan.request.chat.options, replace(plan.call)
                )
            except RefusedError as error:
                log.warning("shadow_answer_failed", code=error.code)
        if draft := await self._recorder.record(plan, key, history, reply, shadow_answer=answer):
            await self._recorder.read_reply(plan, key, *draft)

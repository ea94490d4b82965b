"""Shadow mode: the request has gone out unchanged, and is read and decided afterwards."""

import random
from dataclasses import replace

from givens.service.background import Background
from givens.service.errors import RefusedError
from givens.service.log import log
from givens.service.ports import Answerer, Store
from givens.service.sessions.lookup import anchors_for
from givens.service.turn.analysis import Analysis
from givens.service.turn.decide import Located, make_plan
from givens.service.turn.entries import digests_of
from givens.service.turn.plan import Forward, Observe, Reply
from givens.service.turn.read import TurnReader
from givens.service.turn.record import Recorder
from givens.service.turn.review import certain, judge

# Each waiting job holds a whole request. One that is dropped is made up for from the next request's history.
_MOST_WAITING = 2000


class Shadow:
    def __init__(
        self,
        store: Store,
        reader: TurnReader,
        analysis: Analysis,
        recorder: Recorder,
        answerer: Answerer,
        background: Background,
        *,
        sample: float,
    ) -> None:
        self._store, self._reader, self._recorder, self._answerer = store, reader, recorder, answerer
        self._analysis, self._background, self._sample = analysis, background, sample

    async def leave_for_later(self, plan: Observe, reply: Reply) -> None:
        """Only what the next request needs in order to find the session is written now."""
        caller, key, history = plan.request.caller, plan.key, plan.history
        replied = (value for choice in reply.choices for value in digests_of(history, choice))
        await self._store.mark(
            key, [anchor for value in replied for anchor in anchors_for(caller, history.steps, value)]
        )
        if len(self._background) < _MOST_WAITING:
            self._background.start(
                key.pk, self._decide(Located(plan.request, plan.call, "shadow", key, history), reply)
            )
        else:
            log.warning("background_job_dropped", detail="Too many turns are waiting to be read.")

    async def _decide(self, turn: Located, reply: Reply) -> None:
        plan = make_plan(await self._reader.read(turn))
        if isinstance(plan, Forward):
            plan = replace(plan, judged=certain(await judge(plan, reply)))
        answer = None
        brief = plan.prompt.messages if isinstance(plan, Forward) and plan.decision.action == "restart" else None
        if brief and random.random() < self._sample:
            try:
                answer = await self._answerer.answer(brief, plan.request.chat.options, replace(plan.call))
            except RefusedError as error:
                log.warning("shadow_answer_failed", code=error.code)
        if record := await self._recorder.record(plan, reply, shadow_answer=answer):
            await self._analysis.after_reply(turn, record)

"""One turn from start to end. Every door enters here: the proxy, the library, and all that is built on them.

    locate → read → decide (planner) → ask the model → review its reply (delivery) → record

No turn fails because the analyst or the store did. It is marked as degraded instead.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from givens.service.background import Background
from givens.service.errors import ClashError, StoreError
from givens.service.log import log
from givens.service.ports import Analyst, Answerer, Caller, Store
from givens.service.sessions.writer import Writer
from givens.service.turn.analysis import Analysis
from givens.service.turn.decide import Located
from givens.service.turn.delivery import Delivery
from givens.service.turn.model import Model
from givens.service.turn.output import Output
from givens.service.turn.plan import Bypass, Observe, Plan, Reply, TurnRequest
from givens.service.turn.planner import Planner, TurnOptions
from givens.service.turn.read import TurnReader
from givens.service.turn.record import Recorder
from givens.service.turn.review import Reviewer
from givens.service.turn.shadow import Shadow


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
        self.background = Background()
        self._analysis = Analysis(store, writer, analyst, options.analyst_timeout, budget_spent)
        reader = TurnReader(writer, self._analysis, options.analyst_timeout)
        self.planner = Planner(store, reader, self.background, options)
        self.reviewer = Reviewer(analyst, options.analyst_timeout)
        self._recorder = Recorder(writer)
        self._shadow = Shadow(
            store, reader, self._analysis, self._recorder, answerer, self.background, sample=options.shadow_sample
        )
        self.observers = self._recorder.observers
        """Told of each record once it is saved."""
        self.reading_observers = self._analysis.observers
        """Told of what the analyst adds to a record after that."""
        self.reply_observers: list[Callable[[Plan, Reply], None]] = []
        """Told of how each request ended, whether or not it has a record."""

    async def run(self, request: TurnRequest, model: Model) -> AsyncGenerator[Output, None]:
        """What to send to the client. Closing it cancels the model's call, and stores the turn as far as it got.

        Raises RefusedError only before the model is asked. A later error is yielded, in the client's format.
        """
        delivery = Delivery(await self.planner.plan(request), model, self.reviewer, self.finish)
        async with aclosing(delivery.run()) as outputs:
            async for output in outputs:
                yield output

    async def finish(self, plan: Plan, reply: Reply) -> Plan:
        """Store what the client got. The plan comes back, perhaps degraded."""
        try:
            if isinstance(plan, Observe):
                await self._shadow.leave_for_later(plan, reply)
            elif not isinstance(plan, Bypass) and (record := await self._recorder.record(plan, reply)):
                turn = Located(plan.request, plan.call, plan.mode, plan.place.key, plan.place.history)
                self.background.start(turn.key.pk, self._analysis.after_reply(turn, record))
        except (StoreError, ClashError) as error:
            log.warning("store_failed", detail=str(error))
            plan = plan.degraded_by("store")
        except Exception:
            log.exception("record_failed")
            plan = plan.degraded_by("internal")
        for observer in self.reply_observers:
            observer(plan, reply)
        return plan

"""Judge a reply before the client has it."""

import structlog

from givens.service.errors import RefusedError
from givens.service.ports import Analyst
from givens.service.turn import tool_gate
from givens.service.turn.plan import Forward, Plan, Reply

log = structlog.get_logger()


class Reviewer:
    def __init__(self, analyst: Analyst, timeout: float) -> None:
        self._analyst, self.timeout = analyst, timeout

    async def review(self, plan: Plan, reply: Reply) -> Plan:
        """The plan from here on, now that the model has replied: a `Hold` if its tool calls must not run."""
        if not isinstance(plan, Forward):
            return plan
        try:
            return await tool_gate.review(plan, reply, self._analyst, self.timeout)
        except RefusedError:
            raise
        except Exception:
            # An operator who declares a prerequisite or a strict tool relies on no call getting past unchecked.
            if "strict" in plan.request.policy.tools.values() or plan.place.ledger.prerequisites():
                raise
            log.exception("review_failed")
            return plan.degraded_by("internal")

"""Pass each call to the analyst whose style suits the model. That can differ from one request to the next."""

from collections.abc import Callable

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.core.gate.tool_calls import CallProposal
from givens.service.ports import Analyst, Call


class AnalystByModel:
    def __init__(self, analyst_for: Callable[[str], Analyst]) -> None:
        """`analyst_for` takes the name of the request's model."""
        self._analyst_for = analyst_for

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        return await self._analyst_for(call.model).read_turn(reading, call)

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return await self._analyst_for(call.model).read_reply(reading, call)

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return await self._analyst_for(call.model).read_calls(reading, call)

"""Pass each call to the analyst whose style suits the model. That can differ from one request to the next."""

from collections.abc import Callable

from givens.core.analysis.excerpt import CallExcerpt, ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.service.ports import Analyst, Call


class AnalystByModel:
    def __init__(self, analyst_for: Callable[[str], Analyst]) -> None:
        """`analyst_for` takes the name of the request's model."""
        self._analyst_for = analyst_for

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        return await self._analyst_for(call.model).read_turn(reading, call)

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return await self._analyst_for(call.model).read_reply(reading, call)

    async def find_invented(self, reading: CallExcerpt, call: Call) -> list[int]:
        return await self._analyst_for(call.model).find_invented(reading, call)

"""The gate on tool calls: an argument that came from nowhere is asked about before the client acts on it."""

from givens.core import grounding
from givens.core.decision import MAX_QUESTIONS
from givens.core.grounding import Untraced
from givens.core.messages import calls_of
from givens.core.reading import call_reading
from givens.service.analysis import ask
from givens.service.errors import AnalystError
from givens.service.ports import Analyst
from givens.service.requests import Plan, Reply


def watches_calls(plan: Plan) -> bool:
    request = plan.request
    return (
        plan.place is not None
        and grounding.is_gated(request.chat.tools, request.policy, plan.place.ledger)
        and not plan.decision.waived
        and not request.proceed
    )


async def doubts(plan: Plan, reply: Reply, analyst: Analyst, seconds: float) -> list[Untraced]:
    if not (plan.place and plan.history and watches_calls(plan) and any(map(calls_of, reply.choices))):
        return []
    request, ledger = plan.request, plan.place.ledger
    known = grounding.sources(ledger, plan.history, request.policy)
    found = grounding.untraced(reply.choices, request.chat.tools, known, ledger, request.policy)
    if certain := [doubt for doubt in found if doubt.certain]:
        return certain[:MAX_QUESTIONS]
    if not found or request.chat.needs_data:
        return []
    invented = await ask(analyst.find_invented(call_reading(known, found), plan.call), seconds)
    if isinstance(invented, AnalystError):
        plan.degrade(f"analyst_{invented.cause}")
        return []
    return [doubt for index, doubt in enumerate(found) if index in invented][:MAX_QUESTIONS]

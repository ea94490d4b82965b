"""The gate on tool calls: an argument that came from nowhere is asked about before the client acts on it."""

from givens.core.analysis.excerpt import call_excerpt
from givens.core.chat.messages import calls_of
from givens.core.gate import tool_calls
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.gate.tool_calls import UnsourcedArgument
from givens.service.analysis import ask
from givens.service.errors import AnalystError
from givens.service.ports import Analyst
from givens.service.turn.plan import Plan, Reply


def watches_calls(plan: Plan) -> bool:
    request = plan.request
    return (
        plan.place is not None
        and tool_calls.is_gated(request.chat.tools, request.policy, plan.place.ledger)
        and not plan.decision.waived
        and not request.proceed
    )


async def doubts(plan: Plan, reply: Reply, analyst: Analyst, seconds: float) -> list[UnsourcedArgument]:
    if not (plan.place and plan.history and watches_calls(plan) and any(map(calls_of, reply.choices))):
        return []
    request, ledger = plan.request, plan.place.ledger
    known = tool_calls.sources(ledger, plan.history, request.policy)
    found = tool_calls.unsourced(reply.choices, request.chat.tools, known, ledger, request.policy)
    if certain := [doubt for doubt in found if doubt.certain]:
        return certain[:MAX_QUESTIONS]
    if not found or request.chat.needs_data:
        return []
    invented = await ask(analyst.find_invented(call_excerpt(known, found), plan.call), seconds)
    if isinstance(invented, AnalystError):
        plan.degrade(f"analyst_{invented.cause}")
        return []
    return [doubt for index, doubt in enumerate(found) if index in invented][:MAX_QUESTIONS]

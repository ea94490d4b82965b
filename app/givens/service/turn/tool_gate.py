"""The gate on tool calls: an argument that came from nowhere is asked about before the client acts on it."""

from dataclasses import replace
from functools import partial

from givens.core.analysis.excerpt import call_excerpt
from givens.core.chat.messages import calls_of, tokens_in
from givens.core.gate import tool_calls
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.gate.tool_calls import UnsourcedArgument
from givens.core.ledger.events import Decision
from givens.core.prompt.proxy_replies import hold_text
from givens.service.errors import AnalystError
from givens.service.offload import run
from givens.service.ports import Analyst
from givens.service.turn.analyst_guard import ask
from givens.service.turn.plan import Forward, Hold, Reply

_WORK_ON_THE_LOOP = 10_000_000


async def review(plan: Forward, reply: Reply, analyst: Analyst, seconds: float) -> Forward:
    """A `Hold` if the reply's tool calls must not run."""
    if not (plan.gates_calls and any(map(calls_of, reply.choices))):
        return plan
    request, ledger = plan.request, plan.place.ledger
    history = plan.place.history
    likely = tool_calls.likeliest_first(ledger, history, request.policy)
    # Each value can take a pass over the history.
    work = history.tokens * tokens_in(reply.choices)
    trace = partial(tool_calls.unsourced, reply.choices, request.chat.tools, likely, ledger, request.policy)
    found = await run(trace, heavy=work > _WORK_ON_THE_LOOP)
    if certain := [argument for argument in found if argument.certain]:
        return _held(plan, certain)
    if not found or request.chat.needs_data or "analyst_budget" in plan.degraded:
        return plan
    known = tool_calls.sources(ledger, history, request.policy)
    invented = await ask(analyst.find_invented(call_excerpt(known, found), plan.call), seconds, plan.call)
    if isinstance(invented, AnalystError):
        return plan.degraded_by(f"analyst_{invented.cause}")
    held = [argument for index, argument in enumerate(found) if index in invented]
    return _held(plan, held) if held else plan


def _held(plan: Forward, arguments: list[UnsourcedArgument]) -> Hold:
    asked = tuple(arguments[:MAX_QUESTIONS])
    text = hold_text(plan.place.ledger, [argument.question for argument in asked])
    blocked = replace(plan, decision=Decision("block", "prerequisites"))
    return Hold(**vars(blocked), text=text, arguments=asked)

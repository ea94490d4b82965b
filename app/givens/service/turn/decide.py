"""From a session that is up to date to a plan: the decision, and the prompt or the text that carries it out."""

import time
from dataclasses import replace
from typing import Any

from givens.core.gate.decision import decide, model_override
from givens.core.gate.tool_calls import is_gated
from givens.core.prompt import additions, brief, proxy_replies
from givens.service.turn.plan import Decided, Forward, Place, Respond
from givens.service.turn.situation import TakenIn


def make_plan(read: TakenIn) -> Decided:
    turn, session, request = read.turn, read.session, read.turn.request
    ledger, policy = session.ledger, request.policy
    assert session.head is not None
    decision = decide(ledger, policy, read.situation)
    place = Place(turn.key, turn.history, session.head, session.version, ledger, read.waited)

    def shared() -> dict[str, Any]:
        added_ms = (time.monotonic() - request.arrived) * 1000 if turn.mode == "enforce" else 0
        about = {"request": request, "call": turn.call, "mode": turn.mode, "degraded": read.degraded}
        return about | {"place": place, "decision": decision, "added_ms": added_ms}

    match decision.action:
        case "block":
            return Respond(text=proxy_replies.block_text(ledger, decision), **shared())
        case "recap":
            return Respond(text=proxy_replies.recap_text(ledger), **shared())
        case "pass":
            prompt = replace(additions.for_pass(read.scene, decision), fits=not read.too_long)
            if decision.reason == "reminder" and not prompt.reminder:
                decision = replace(decision, reason="none", items=())
        case "restart":
            prompt = brief.for_restart(read.scene, decision)
    gates_calls = not (decision.waived or request.proceed) and is_gated(request.chat.tools, policy, ledger)
    plan = Forward(
        prompt=prompt, override=model_override(ledger, policy, decision), gates_calls=gates_calls, **shared()
    )
    return plan if prompt.fits else plan.degraded_by("over_budget")

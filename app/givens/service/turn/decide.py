"""From a session that is up to date to a plan: the decision, and the prompt or the text that carries it out."""

import time
from dataclasses import replace
from typing import Any

from givens.core.chat.messages import tokens_in, tokens_in_text
from givens.core.gate.decision import Situation, decide, model_override
from givens.core.gate.tool_calls import is_gated
from givens.core.prompt import proxy_replies, view
from givens.core.text.jsontext import dumps
from givens.service.turn.plan import Decided, Forward, Place, Respond, TurnRequest
from givens.service.turn.read import Read

_REPLY_TOKENS = 1024


def make_plan(read: Read) -> Decided:
    turn, session = read.turn, read.session
    request, history = turn.request, turn.history
    ledger, policy = session.ledger, request.policy
    assert session.head is not None
    scene = view.PromptContext(ledger, history, read.copies, read.position.foreign, policy.context, _room(request))
    # Without a window to check it against, the view is only built for a pass.
    as_it_stands = None if scene.room is None else view.for_pass(scene)
    too_long = False
    if as_it_stands and scene.room is not None:
        too_long = tokens_in(as_it_stands.messages or request.chat.messages) > scene.room
    # A client that trims its history does so to fit a window. The view keeps those turns, and must not grow for ever.
    outgrown = (
        bool(ledger.view) and not read.position.whole and 0 < policy.limit("tokens") < ledger.progress.count("tokens")
    )
    situation = Situation(
        shadow=turn.mode == "shadow",
        tool_loop=session.head != ledger.turn.node,
        proceed=request.proceed,
        has_tools=bool(request.chat.tools),
        needs_data=request.chat.needs_data or bool(history.prefill),
        # A brief of the first turn would be no shorter.
        overflows=(too_long and ledger.turn.number > 1) or outgrown,
        lost=view.lost(scene),
    )
    decision = decide(ledger, policy, situation)

    def shared() -> dict[str, Any]:
        added_ms = (time.monotonic() - request.arrived) * 1000 if turn.mode == "enforce" else 0
        about = {"request": request, "call": turn.call, "mode": turn.mode, "degraded": read.degraded}
        return about | {"place": place, "decision": decision, "added_ms": added_ms}

    place = Place(turn.key, history, session.head, session.version, ledger)
    match decision.action:
        case "block":
            return Respond(text=proxy_replies.block_text(ledger, decision), **shared())
        case "recap":
            return Respond(text=proxy_replies.recap_text(ledger), **shared())
        case "pass":
            prompt = replace(as_it_stands or view.for_pass(scene), fits=not too_long)
        case "restart":
            prompt = view.for_restart(scene, decision)
    gates_calls = not (decision.waived or request.proceed) and is_gated(request.chat.tools, policy, ledger)
    plan = Forward(
        prompt=prompt, override=model_override(ledger, policy, decision), gates_calls=gates_calls, **shared()
    )
    return plan if prompt.fits else plan.degraded_by("over_budget")


def _room(request: TurnRequest) -> int | None:
    if request.window is None:
        return None
    chat = request.chat
    reply = min(chat.max_tokens or _REPLY_TOKENS, request.window // 2)
    return request.window - reply - (tokens_in_text(dumps(chat.tools).decode()) if chat.tools else 0)

"""From a session that is up to date to a plan: the decision, and the prompt or the speech that carries it out."""

import time
from dataclasses import replace

from givens.core.chat.history import History
from givens.core.chat.messages import tokens_in, tokens_in_text
from givens.core.gate.decision import Situation, decide, route
from givens.core.prompt import proxy_replies, view
from givens.core.text.jsontext import dumps
from givens.service.turn.plan import Place, Plan, TurnRequest
from givens.service.turn.read import Read

_REPLY_TOKENS = 1024


def complete_plan(plan: Plan, read: Read, history: History) -> None:
    request, session = plan.request, read.session
    ledger, policy = session.ledger, request.policy
    assert session.head is not None
    scene = view.PromptContext(ledger, history, read.copies, read.position.foreign, policy.context, _room(request))
    # Without a window to check it against, the view is only built for a pass.
    as_it_stands = None if scene.room is None else view.for_pass(scene)
    too_long = False
    if as_it_stands and scene.room is not None:
        too_long = tokens_in(as_it_stands.messages or request.chat.messages) > scene.room
    # A client that trims its history does so to fit a window. The view keeps those turns, and must not grow for ever.
    outgrown = bool(ledger.view) and not read.position.whole and 0 < policy.triggers.tokens < ledger.progress.tokens
    situation = Situation(
        shadow=plan.mode == "shadow",
        tool_loop=session.head != ledger.turn.node,
        proceed=request.proceed,
        has_tools=bool(request.chat.tools),
        needs_data=request.chat.needs_data or bool(history.prefill),
        # A brief of the first turn would be no shorter.
        overflows=(too_long and ledger.turn.number > 1) or outgrown,
        lost=view.lost(scene),
    )
    decision = plan.decision = decide(ledger, policy, situation)
    match decision.action:
        case "pass":
            plan.prompt = replace(as_it_stands or view.for_pass(scene), fits=not too_long)
        case "restart":
            plan.prompt = view.for_restart(scene, decision)
        case "block":
            plan.speech = proxy_replies.block_text(ledger, decision)
        case "recap":
            plan.speech = proxy_replies.recap_text(ledger)
    if not plan.prompt.fits:
        plan.degrade("over_budget")
    plan.route = route(ledger, policy, decision)
    plan.place = Place(session.head, session.version, ledger)
    if plan.mode == "enforce":
        plan.added_ms = (time.monotonic() - request.arrived) * 1000


def _room(request: TurnRequest) -> int | None:
    if request.window is None:
        return None
    chat = request.chat
    reply = min(chat.max_tokens or _REPLY_TOKENS, request.window // 2)
    return request.window - reply - (tokens_in_text(dumps(chat.tools).decode()) if chat.tools else 0)

"""Lay a request over its session's ledger, and make the plan: the decision, and the prompt or text that follows."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from givens.core.chat.history import History, Step
from givens.core.chat.messages import tokens_in, tokens_in_text
from givens.core.gate.decision import Situation, decide, model_override
from givens.core.gate.tool_calls import is_gated
from givens.core.ledger.session import Session
from givens.core.prompt import additions, brief, proxy_replies
from givens.core.prompt.view import PromptInputs
from givens.core.text.jsontext import dumps
from givens.service.ports import Call, SessionKey
from givens.service.records import Mode
from givens.service.turn.plan import Chat, Decided, Forward, Place, Respond, TurnRequest

_REPLY_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class Located:
    request: TurnRequest
    call: Call
    mode: Mode
    key: SessionKey
    history: History


@dataclass(frozen=True)
class TakenIn:
    turn: Located
    session: Session
    copies: dict[int, Step]
    summarised: bool
    degraded: tuple[str, ...] = ()
    waited: bool = False

    @cached_property
    def inputs(self) -> PromptInputs:
        ledger, request = self.session.ledger, self.turn.request
        room = None
        if request.window is not None:
            reply = min(request.chat.max_tokens or _REPLY_TOKENS, request.window // 2)
            room = int((request.window - reply) / ledger.token_scale) - tool_tokens(request.chat)
        policy = request.policy
        return PromptInputs(ledger, self.turn.history, self.copies, self.summarised, policy.context, room, policy.shape)

    @cached_property
    def too_long(self) -> bool:
        """Whether the view, as it stands, is too large for the model's window."""
        if self.inputs.room is None:
            return False
        changed = additions.for_pass(self.inputs).messages
        return (tokens_in(changed) if changed else self.turn.history.tokens) > self.inputs.room

    @cached_property
    def situation(self) -> Situation:
        request, ledger = self.turn.request, self.session.ledger
        if self.session.head != ledger.turn.node:
            return Situation(shadow=self.turn.mode == "shadow", tool_loop=True)
        return Situation(
            shadow=self.turn.mode == "shadow",
            proceed=request.proceed,
            has_tools=bool(request.chat.tools),
            needs_data=request.chat.needs_data or bool(self.turn.history.prefill),
            # A brief of the first turn would be no shorter.
            overflows=self.too_long and ledger.turn.number > 1,
            lost=additions.lost(self.inputs),
            out_of_sight=additions.out_of_sight(self.inputs),
            may_lack_reference=additions.may_lack_reference(self.inputs),
            trimmed=len(self.copies) < len(ledger.path),
        )


def tool_tokens(chat: Chat) -> int:
    return tokens_in_text(dumps(chat.tools).decode()) if chat.tools else 0


def make_plan(taken: TakenIn) -> Decided:
    turn, session, request = taken.turn, taken.session, taken.turn.request
    ledger, policy = session.ledger, request.policy
    assert session.head is not None
    decision = decide(ledger, policy, taken.situation)
    place = Place(turn.key, turn.history, session.head, session.version, ledger, taken.waited)

    def shared() -> dict[str, Any]:
        added_ms = (time.monotonic() - request.arrived) * 1000 if turn.mode == "enforce" else 0
        about = {"request": request, "call": turn.call, "mode": turn.mode, "degraded": taken.degraded}
        return about | {"place": place, "decision": decision, "added_ms": added_ms}

    match decision.action:
        case "block":
            return Respond(text=proxy_replies.block_text(ledger, decision), **shared())
        case "recap":
            return Respond(text=proxy_replies.recap_text(ledger), **shared())
        case "pass":
            prompt = replace(additions.for_pass(taken.inputs, decision), fits=not taken.too_long)
            if decision.reason == "reminder" and not prompt.reminder:
                decision = replace(decision, reason="none", items=())
        case "restart":
            prompt = brief.for_restart(taken.inputs, decision)
    gates_calls = not (decision.waived or request.proceed) and is_gated(request.chat.tools, policy, ledger)
    plan = Forward(
        prompt=prompt, override=model_override(ledger, policy, decision), gates_calls=gates_calls, **shared()
    )
    return plan if prompt.fits else plan.degraded_by("over_budget")

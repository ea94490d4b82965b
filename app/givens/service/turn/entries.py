"""What a request leaves in the store: its events, its anchors, and the record that explains it."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from givens.core.chat.history import History, reply_step
from givens.core.chat.messages import (
    Message,
    all_without_native,
    calls_of,
    is_system,
    ran_by_provider,
    spoken_text,
    without_native,
)
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.gate.tool_calls import offer
from givens.core.ledger.edits import BY_EDIT
from givens.core.ledger.events import Decision, Failed, Replied
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.service.ports import Entries
from givens.service.records import Outcome, Tokens, TurnRecord
from givens.service.sessions.lookup import anchors_for, scoped
from givens.service.turn.decide import tool_tokens
from givens.service.turn.plan import Decided, Forward, Hold, Reply
from givens.service.turn.review import result_of

_LEAST_TO_CALIBRATE = 200
"""In tokens. In a shorter prompt, the chat template counts for too much."""
_MOST_SCALE = 6


def enter(session: Session, plan: Decided, reply: Reply) -> Entries:
    """The session's head must be at the request's node."""
    place, history, held = plan.place, plan.place.history, isinstance(plan, Hold)
    decision = (
        replace(plan.decision, items=offer(session, plan.doubts[:MAX_QUESTIONS]))
        if isinstance(plan, Hold)
        else plan.decision
    )
    events = events_of(plan, reply, decision)
    counted = session.uncounted(events[0])
    if place.node != place.ledger.turn.node:
        counted = tuple(mark for mark in counted if mark != "turn")
    questions = [session.ledger.items[item].text for item in decision.items if item in session.ledger.items]
    settles = _settlement(session.ledger, decision, shadow=plan.mode == "shadow") if reply.complete else None
    withdrawn = session.ledger.assumptions_withdrawn if "turn" in counted else 0

    caller, seq = plan.request.caller, 0
    anchors: dict[str, int] = {}
    for event in reversed(events):
        seq = session.record(event)
        for value in event.digests if isinstance(event, Replied) else ():
            anchors |= dict.fromkeys(anchors_for(caller, history.steps, value), seq)
    if reply.id and anchors:
        anchors |= {scoped(caller, name): seq for name in (reply.id, *reply.item_ids)}

    outcome: Outcome = "held" if held else "complete" if reply.complete else "cut_off" if reply.choices else "failed"
    record = replace(
        _record(plan, reply, seq, outcome),
        decision=decision,
        counted=counted,
        questions=tuple(questions) if decision.action == "block" else (),
        settles=settles,
        assumptions_withdrawn=withdrawn,
    )
    return Entries(record, list(anchors.items()))


def _record(plan: Decided, reply: Reply, seq: int, outcome: Outcome) -> TurnRecord:
    chat, place, shadow = plan.request.chat, plan.place, plan.mode == "shadow"
    forward = plan if isinstance(plan, Forward) else None
    received = all_without_native(chat.messages)
    changed = all_without_native(forward.prompt.messages) if forward and forward.prompt.messages else None
    scale = token_scale(plan, reply)
    size = int(place.history.tokens * scale)
    sent = 0 if forward is None else int(forward.prompt.tokens * scale) or size
    return TurnRecord(
        seq=seq,
        node=place.node,
        number=place.ledger.turn.number,
        at=time.time(),
        mode=plan.mode,
        decision=plan.decision,
        outcome=outcome,
        model=chat.model,
        profile=plan.request.profile,
        degraded=", ".join(plan.degraded) or None,
        routed_to=forward.override.model if forward and forward.override and not shadow else None,
        tokens=Tokens(
            size, sent, reply.prompt_tokens, reply.completion_tokens, cached=reply.cached_tokens
        ).with_analyst(plan.call.usage),
        analyst_model=plan.call.analyst_model,
        failure=plan.call.failure,
        payer=plan.request.caller.payer,
        added_ms=plan.added_ms,
        waited=place.waited and not shadow,
        reminder=forward.prompt.reminder if forward else None,
        received=received,
        prompt=received if shadow else None if forward is None else changed or received,
        shadow_prompt=changed if shadow else None,
        reply=without_native(reply.choices[0]) if reply.choices else None,
        options=chat.options,
        checks=tuple(map(result_of, forward.judged)) if forward else (),
        repair=forward.repair if forward else None,
    )


def _settlement(ledger: Ledger, decision: Decision, *, shadow: bool) -> Literal["answered", "waived"] | None:
    """What `decision` makes of the blocks before it. None if there are none, or if their questions are still open."""
    cause = (ledger.shadow_progress if shadow else ledger.progress).pending.get("gate_opened")
    if cause is None or decision.action in ("block", "recap"):
        return None
    asked = [ledger.items[item] for item in cause.items if item in ledger.items]
    turn = ledger.turn
    if (turn.command == "proceed" or turn.reading.wants == "proceed") and not turn.reading.contributed:
        # The analyst may have dropped its questions on hearing this, but nobody answered them.
        return "waived"
    if any(item.live and item.status == "unconfirmed" for item in asked):
        return "waived" if decision.assume or decision.waived or decision.released else None
    return "waived" if any(item.cause == BY_EDIT for item in asked) else "answered"


def events_of(plan: Decided, reply: Reply, decision: Decision) -> Sequence[Replied | Failed]:
    place, history, held = plan.place, plan.place.history, isinstance(plan, Hold)
    shadow, degraded = plan.mode == "shadow", bool(plan.degraded)
    # What was said to the model in a call that the client never sees the end of is not part of the view.
    prompt = plan.prompt if isinstance(plan, Forward) and not (shadow or held) else None
    choices = [choice for choice in reply.choices if reply.complete or spoken_text(choice) or calls_of(choice)]
    prefill = tuple(message for message in history.prefill if not is_system(message))
    scale = token_scale(plan, reply)
    replies = [
        Replied(
            place.node,
            digests_of(history, choice),
            (*prefill, choice),
            place.as_of,
            decision,
            reply.complete,
            view=prompt.view if prompt and reply.complete else None,
            addition=prompt.addition if prompt and (reply.complete or not prompt.view) else None,
            held=held,
            shadow=shadow,
            aside=index > 0,
            degraded=degraded,
            token_scale=scale if abs(scale - place.ledger.token_scale) > 0.1 else None,
        )
        for index, choice in enumerate(choices)
    ]
    return replies or [Failed(place.node, degraded)]


def digests_of(history: History, choice: Message) -> tuple[str, ...]:
    """Clients send a prefilled reply back whole, or only the part that the model wrote."""
    starts = (history.prefill, ()) if history.prefill else ((),)
    return tuple(dict.fromkeys(reply_step([*start, choice]).digest for start in starts))


def token_scale(plan: Decided, reply: Reply) -> float:
    """A table of numbers has several times the tokens that its length suggests, and only the provider can tell."""
    changed = plan.prompt.tokens if isinstance(plan, Forward) and plan.mode != "shadow" else None
    if not reply.prompt_tokens or any(map(ran_by_provider, reply.choices)):
        return plan.place.ledger.token_scale
    estimate = (changed or plan.place.history.tokens) + tool_tokens(plan.request.chat)
    scale = reply.prompt_tokens / estimate if estimate >= _LEAST_TO_CALIBRATE else plan.place.ledger.token_scale
    return round(min(max(1, scale), _MOST_SCALE), 2)

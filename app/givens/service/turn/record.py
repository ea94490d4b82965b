"""Enter how a request ended: its reply in the session, and a record of its decision beside it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from givens.core.chat.history import History, reply_step
from givens.core.chat.messages import NATIVE, Message, calls_of, is_system, spoken_text, tokens_in, without_native
from givens.core.gate.tool_calls import UnsourcedArgument, offer
from givens.core.ledger.events import Decision, Failed, Replied
from givens.core.ledger.session import Session
from givens.core.text.jsontext import printable
from givens.core.text.matching import clip
from givens.service.endings import settlement
from givens.service.ports import Entries
from givens.service.records import Outcome, Tokens, TurnRecord
from givens.service.sessions.lookup import anchors_for, scoped
from givens.service.turn.plan import Place, Plan, Reply

_TITLE_LENGTH = 120


def enter(
    session: Session, plan: Plan, place: Place, history: History, reply: Reply, held: Sequence[UnsourcedArgument] = ()
) -> Entries:
    """The session's head must be at the request's node."""
    decision = Decision("block", "prerequisites", offer(session, held)) if held else plan.decision
    events = _events(plan, place, history, reply, decision, held=bool(held))
    counted = session.uncounted(events[0])
    if place.node != place.ledger.turn.node:
        counted = tuple(mark for mark in counted if mark != "turn")
    questions = [session.ledger.items[item].text for item in decision.items if item in session.ledger.items]
    settles = settlement(session.ledger, decision, shadow=plan.mode == "shadow") if reply.complete else None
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
        _record(plan, place, reply, seq, outcome),
        decision=decision,
        counted=counted,
        questions=tuple(questions) if decision.action == "block" else (),
        settles=settles,
        assumptions_withdrawn=withdrawn,
    )
    title = printable(clip(" ".join((session.ledger.goal_text() or "").split()), _TITLE_LENGTH))
    return Entries(record, list(anchors.items()), title or None)


def digests_of(history: History, choice: Message) -> tuple[str, ...]:
    """Clients send a prefilled reply back whole, or only the part that the model wrote."""
    starts = (history.prefill, ()) if history.prefill else ((),)
    return tuple(dict.fromkeys(reply_step([*start, choice]).digest for start in starts))


def _events(
    plan: Plan, place: Place, history: History, reply: Reply, decision: Decision, *, held: bool
) -> Sequence[Replied | Failed]:
    shadow, degraded = plan.mode == "shadow", bool(plan.degraded)
    # What was said to the model in a call that the client never sees the end of is not part of the view.
    shown = not (shadow or held)
    choices = [choice for choice in reply.choices if reply.complete or spoken_text(choice) or calls_of(choice)]
    prefill = tuple(message for message in history.prefill if not is_system(message))
    replies = [
        Replied(
            place.node,
            digests_of(history, choice),
            (*prefill, choice),
            place.as_of,
            decision,
            reply.complete,
            view=plan.prompt.view if shown and reply.complete else None,
            addition=plan.prompt.addition if shown else None,
            held=held,
            shadow=shadow,
            aside=index > 0,
            degraded=degraded,
        )
        for index, choice in enumerate(choices)
    ]
    return replies or [Failed(place.node, degraded)]


def _record(plan: Plan, place: Place, reply: Reply, seq: int, outcome: Outcome) -> TurnRecord:
    chat, shadow = plan.request.chat, plan.mode == "shadow"
    received = _plain(chat.messages)
    changed = _plain(plan.prompt.messages) if plan.prompt.messages else None
    size = tokens_in(received)
    sent = 0 if plan.speech else tokens_in(changed) if changed else size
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
        routed_to=plan.route.model if plan.route and not shadow else None,
        tokens=Tokens(size, sent, reply.prompt_tokens, reply.completion_tokens, plan.call.tokens),
        added_ms=plan.added_ms,
        received=received,
        prompt=received if shadow else None if plan.speech else changed or received,
        shadow_prompt=changed if shadow else None,
        reply=without_native(reply.choices[0]) if reply.choices else None,
        options=chat.options,
    )


def _plain(messages: list[Message]) -> list[Message]:
    return [without_native(message) if NATIVE in message else message for message in messages]

"""Store how a request ended: its reply in the session, and a record of its decision."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.excerpt import reply_excerpt
from givens.core.chat.history import History, reply_step
from givens.core.chat.messages import NATIVE, Message, calls_of, is_system, spoken_text, tokens_in, without_native
from givens.core.gate.tool_calls import offer
from givens.core.ledger.edits import BY_EDIT
from givens.core.ledger.events import Decision, Failed, Replied
from givens.core.ledger.items import Draft
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.jsontext import printable
from givens.core.text.matching import clip
from givens.service.errors import AnalystError, StoreError
from givens.service.ports import Analyst, Entries, Store
from givens.service.records import LateReading, Outcome, Tokens, TurnRecord
from givens.service.sessions.lookup import anchors_for, scoped
from givens.service.sessions.writer import Writer
from givens.service.turn.analyst_guard import ask
from givens.service.turn.plan import Decided, Forward, Hold, Reply

_TITLE_LENGTH = 120


class Recorder:
    def __init__(self, store: Store, writer: Writer, analyst: Analyst, analyst_timeout: float) -> None:
        self._store, self._writer, self._analyst, self._timeout = store, writer, analyst, analyst_timeout
        self.observers: list[Callable[[TurnRecord], None]] = []
        self.reading_observers: list[Callable[[TurnRecord, LateReading], None]] = []

    async def record(
        self,
        plan: Decided,
        reply: Reply,
        shadow_answer: str | None = None,
    ) -> tuple[Session, Draft, TurnRecord] | None:
        """Returns the reply as a draft, if there is one for the analyst to read."""
        place, key, entries = plan.place, plan.place.key, Entries()

        async def apply(session: Session) -> Entries:
            nonlocal entries
            if place.node not in session.nodes:
                raise StoreError("The session was erased during the request.")
            await self._writer.move(key, session, place.node)
            entries = _enter(session, plan, reply)
            if shadow_answer and entries.record:
                entries = replace(entries, record=replace(entries.record, shadow_answer=shadow_answer))
            return entries

        session = await self._writer.change(key, apply, fresh=False)
        for observer in self.observers:
            if entries.record:
                observer(entries.record)
        draft = session.head_reply
        # An analyst that has just failed is not asked again at once.
        failing = any(cause.startswith("analyst") for cause in plan.degraded)
        return (session, draft, entries.record) if draft and entries.record and reply.complete and not failing else None

    async def read_reply(self, plan: Decided, session: Session, reply: Draft, record: TurnRecord) -> None:
        key, call = plan.place.key, plan.call.afresh()
        proposal = await ask(self._analyst.read_reply(reply_excerpt(session.ledger, reply), call), self._timeout)

        async def apply(now: Session) -> None:
            # Once the conversation has moved on, the next turn has done this work or has gone without it.
            draft = now.ledger.drafts.get(reply.id)
            if now.head == reply.node and draft and not draft.read and not isinstance(proposal, AnalystError):
                apply_reply(now, draft, proposal)

        await self._writer.change(key, apply, fresh=False)
        if call.usage.calls:
            reading = LateReading(call.usage, call.analyst_model, None if isinstance(proposal, AnalystError) else ())
            await self._store.add_reading(key, record.seq, reading)
            for observer in self.reading_observers:
                observer(record, reading)


def _enter(session: Session, plan: Decided, reply: Reply) -> Entries:
    """The session's head must be at the request's node."""
    place, history, held = plan.place, plan.place.history, isinstance(plan, Hold)
    decision = replace(plan.decision, items=offer(session, plan.arguments)) if isinstance(plan, Hold) else plan.decision
    events = _events(plan, reply, decision)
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
    title = printable(clip(" ".join((session.ledger.goal_text() or "").split()), _TITLE_LENGTH))
    return Entries(record, list(anchors.items()), title or None)


def digests_of(history: History, choice: Message) -> tuple[str, ...]:
    """Clients send a prefilled reply back whole, or only the part that the model wrote."""
    starts = (history.prefill, ()) if history.prefill else ((),)
    return tuple(dict.fromkeys(reply_step([*start, choice]).digest for start in starts))


def _events(plan: Decided, reply: Reply, decision: Decision) -> Sequence[Replied | Failed]:
    place, history, held = plan.place, plan.place.history, isinstance(plan, Hold)
    shadow, degraded = plan.mode == "shadow", bool(plan.degraded)
    # What was said to the model in a call that the client never sees the end of is not part of the view.
    prompt = plan.prompt if isinstance(plan, Forward) and not (shadow or held) else None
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
            view=prompt.view if prompt and reply.complete else None,
            addition=prompt.addition if prompt else None,
            held=held,
            shadow=shadow,
            aside=index > 0,
            degraded=degraded,
        )
        for index, choice in enumerate(choices)
    ]
    return replies or [Failed(place.node, degraded)]


def _record(plan: Decided, reply: Reply, seq: int, outcome: Outcome) -> TurnRecord:
    chat, place, shadow = plan.request.chat, plan.place, plan.mode == "shadow"
    forward = plan if isinstance(plan, Forward) else None
    received = _plain(chat.messages)
    changed = _plain(forward.prompt.messages) if forward and forward.prompt.messages else None
    size = place.history.tokens
    sent = 0 if forward is None else tokens_in(changed) if changed else size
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
        received=received,
        prompt=received if shadow else None if forward is None else changed or received,
        shadow_prompt=changed if shadow else None,
        reply=without_native(reply.choices[0]) if reply.choices else None,
        options=chat.options,
    )


def _plain(messages: list[Message]) -> list[Message]:
    return [without_native(message) if NATIVE in message else message for message in messages]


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

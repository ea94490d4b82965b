"""The promises, as checks on a plan. They work from what the client sent, and from the prompt's text."""

import re
from dataclasses import replace

from givens.core.chat.messages import is_system, text_of
from givens.core.ledger.edits import BY_EDIT
from givens.core.prompt import brief
from givens.core.prompt.phrases import phrases_for
from givens.core.text.segments import cut, take_command, take_context
from givens.service.turn.plan import Forward
from tests.support.wild import INVENTED

CONTEXT = (("<context>", "</context>"),)
MARK = re.compile(r"\b(?:said|guess|draft|passage)\d+\b")
"""Tests put a mark of its own in each text, so that it can be traced to where it came from."""


def segments_of(messages):
    texts = (take_context(text_of(message), CONTEXT)[0] for message in messages if message["role"] == "user")
    return [segment for text in texts for segment in cut(take_command(text)[1], CONTEXT)]


def sent_by(plan):
    """The messages that go out in place of the client's own."""
    return (plan.prompt.messages if isinstance(plan, Forward) else None) or []


def joined(messages, role=None):
    return "\n\n".join(text_of(message) for message in messages if role in (None, message["role"]))


def model_replies(ledger):
    """A client can also send the gate's questions back on another branch, and those all read alike."""
    return [work for work in ledger.replies() if work.text.startswith("I assume")]


def prompt_of(plan):
    """What a restart sends, or would send now."""
    if plan.decision.action == "restart":
        return joined(plan.prompt.messages)
    return joined(brief.preview(plan.place.ledger, None, plan.request.policy.shape))


def nothing_is_lost(plan, messages):
    """Promise 1."""
    ledger, prompt = plan.place.ledger, prompt_of(plan)
    texts = {item.text for item in ledger.items.values()}
    for segment in segments_of(messages):
        assert segment.text in texts
    for item in ledger.items.values():
        if item.source.role != "user":
            continue
        if item.status == "withdrawn":
            assert item.cause
            if item.removed:
                assert item.replaced_by in ledger.items
        elif item.goal not in (ledger.goal, None):
            assert item.goal in ledger.goals
        elif item.family:
            # A correction, or a sentence that one has amended: what the user said there and still means.
            assert set(MARK.findall(item.source.quote)) & set(MARK.findall(item.text)) <= set(MARK.findall(prompt))
        else:
            assert item.text in prompt


def no_guess_is_a_fact(plan, messages):
    """Promise 2."""
    ledger, segments = plan.place.ledger, segments_of(messages)
    said = "\n".join(segment.text for segment in segments)
    prose = {segment.text for segment in segments if not segment.fenced}
    # A correction can itself have been amended before it took effect.
    prose |= {item.text for item in ledger.items.values() if item.source.role == "user" and not item.fenced}
    for item in ledger.items.values():
        assert INVENTED not in item.statement
        if item.status == "confirmed":
            assert item.source.role in ("user", "rest")
        if item.source.role == "user":
            assert item.source.quote in said
            assert set(MARK.findall(item.text)) <= set(MARK.findall(said))
        if item.status == "withdrawn":
            assert item.cause in (*prose, BY_EDIT)
        if item.met_by and item.source.role != "analyst":
            assert not ledger.items[item.met_by].fenced
            assert ledger.items[item.met_by].source.role in ("user", "rest")


def nothing_withdrawn_is_current(plan, edited=()):
    """Promise 3. Nothing rests on an item that a person has made unconfirmed, so those `edited` are not traced."""
    if plan.decision.action != "restart":
        return
    ledger, phrases, messages = plan.place.ledger, phrases_for(plan.place.ledger), plan.prompt.messages
    replies = joined(messages, "assistant")
    discussed = (*ledger.turn.reading.refers_to, *(r.id for r in ledger.replies()[-3:] if ledger.turn.reading.unclear))
    for work in model_replies(ledger):
        is_spent = work.stale and not work.pointed_at and work.id not in discussed
        if is_spent and ledger.shape(plan.request.policy.shape, work.goal) == "problem":
            assert work.text not in replies

    for item in ledger.withdrawn():
        if item.source.role == "user" and item.kind != "undecided" and item.cause != BY_EDIT and item.id not in edited:
            taken_back = min((other.place for other in ledger.items.values() if other.text == item.cause), default=0)
            for work in ledger.attempts(item.goal or ledger.goal):
                assert work.stale or work.kind == "report" or not item.seq <= work.as_of < taken_back
    asked = joined(messages, "user")
    # The newest message stays word for word, whatever it takes back of itself.
    holding = "\n".join(
        item.statement
        for item in ledger.items.values()
        if item.status != "withdrawn" or item.source.turn == ledger.turn.number
    )
    for heading in (phrases.changed, phrases.record):
        asked = re.sub(rf"{re.escape(heading)}(\n.+)+", "", asked)
    for item in ledger.withdrawn():
        for mark in MARK.findall(item.removed or item.text):
            if mark.startswith("said") and mark not in holding:
                assert mark not in MARK.findall(asked), asked


def the_gate_is_code(plan):
    """Promise 4."""
    ledger, request = plan.place.ledger, plan.request
    if plan.decision.action == "block":
        assert plan.text
        assert not sent_by(plan)
        assert 1 <= len(plan.decision.items) <= 3
        assert all(ledger.items[item].is_prerequisite for item in plan.decision.items)
    declared = any(item.is_prerequisite and item.declared for item in ledger.items.values())
    waived = request.proceed or ledger.turn.command == "proceed" or request.policy.gate == "off"
    aside = plan.decision.reason == "tool_loop" or ledger.turn.reading.wants in ("talk", "recall")
    if declared and not waived and not aside:
        assert plan.decision.action in ("block", "recap")
    may_ask = request.policy.gate in ("normal", "strict") and not (waived or aside or ledger.goals[ledger.goal].yielded)
    asked_before = ledger.progress.blocks or any(item.source.turn < ledger.turn.number for item in ledger.blocking())
    is_first = not (asked_before or ledger.unread) and ledger.turn.reading.wants == "answer"
    if may_ask and is_first and plan.decision.shape != "draft" and ledger.prerequisites():
        assert plan.decision.action in ("block", "recap")


def failure_costs_only_help(plan):
    """Promise 5."""
    ledger, decision = plan.place.ledger, plan.decision
    assert "internal" not in plan.degraded
    if decision.action == "pass" and decision.reason != "reminder" and not (ledger.view or ledger.amended):
        assert plan.prompt.messages is None
    if plan.place.waited and decision.action == "restart" and ledger.unread:
        assert decision.reason in ("requested", "edit")
        assert plan.degraded


def the_decision_is_explained(plan, record):
    """Promise 6."""
    assert replace(record.decision, items=()) == replace(plan.decision, items=())
    assert all(item in plan.place.ledger.items for item in record.decision.items)
    if plan.decision.reason in ("prerequisites", "conflict", "new_condition", "reminder"):
        assert record.decision.items
    assert bool(record.reminder) == (plan.decision.reason == "reminder")
    assert (record.reminder or "") in joined(record.prompt or ())
    assert record.prompt == ((sent_by(plan) or plan.request.chat.messages) if isinstance(plan, Forward) else None)


def nothing_it_rests_on_is_lost(plan, pointed_at=()):
    """Promise 7, where the window is not full. `pointed_at` are the replies that earlier turns referred to."""
    if not (prompt := sent_by(plan)):
        return
    ledger, sent = plan.place.ledger, plan.request.chat.messages
    text = joined(prompt)

    def of(messages, field):
        return [message[field] for message in messages if field in message]

    assert list(filter(is_system, prompt)) == list(filter(is_system, sent))
    for field in ("tool_calls", "tool_call_id"):
        # A call that was never run is not something that happened.
        ran = set(of(sent, "tool_call_id"))
        kept, wanted = (
            [v for v in of(ms, field) if field != "tool_calls" or v[0]["id"] in ran] for ms in (prompt, sent)
        )
        assert kept == wanted
    assert set(of(prompt, "name")) == set(of(sent, "name"))
    for message in sent:
        assert all(passage in text for passage in take_context(text_of(message), CONTEXT)[1])

    replies = {work.text: work for work in model_replies(ledger)}
    for message in sent:
        if (work := replies.get(text_of(message))) and work.text not in text:
            assert work.node < (plan.prompt.view or ledger.view).node
            assert work.id not in ledger.turn.reading.refers_to or plan.decision.reason == "tool_loop"
            if plan.decision.action == "restart":
                shape = ledger.shape(plan.request.policy.shape, work.goal)
                later = [other for other in ledger.replies() if other.node > work.node and other.goal == work.goal]
                is_version = any(len(set(work.text.split()) - set(other.text.split())) <= 2 for other in later)
                assert shape == "problem" or work.void or (shape == "draft" and len(later) >= 2 and is_version)
                assert not work.pointed_at
                assert work.id not in pointed_at
                assert work.kind != "report"
                assert work.stale or not ledger.unread or len(later) >= 2

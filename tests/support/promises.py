"""The promises, as checks on a plan. They work from what the client sent, and from the prompt's text."""

import re
from string import Template

from givens.core.chat.messages import text_of
from givens.core.ledger.edits import BY_EDIT
from givens.core.ledger.events import Decision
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
    return [segment for text in texts for segment in cut(take_command(text)[1])]


def sent_by(plan):
    """The messages that go out in place of the client's own."""
    return (plan.prompt.messages if isinstance(plan, Forward) else None) or []


def prompt_of(plan):
    """What a restart sends, or would send now."""
    if plan.decision.action == "restart":
        return "\n\n".join(map(text_of, plan.prompt.view.messages))
    return "\n\n".join(map(text_of, brief.render(plan.place.ledger, Decision("restart", "conflict")).messages))


def nothing_is_lost(plan, messages):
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
        elif item.goal in (ledger.goal, None):
            assert item.text in prompt
        else:
            assert item.goal in ledger.goals


def no_guess_is_a_fact(plan, messages):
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


def nothing_withdrawn_is_current(plan):
    if plan.decision.action != "restart":
        return
    ledger, phrases = plan.place.ledger, phrases_for(plan.place.ledger)
    prompt = prompt_of(plan)
    holding = "\n".join(item.statement for item in ledger.items.values() if item.status != "withdrawn")
    discussed = brief.referred_to(ledger)
    for draft in ledger.replies():
        if draft.stale and draft.id not in discussed:
            assert draft.text not in prompt
        elif draft.stale:
            title = Template(phrases.stale_reply).substitute(turn=draft.turn)
            prompt = prompt.replace(f'{title}\n"""\n{draft.text}\n"""', "").replace(f"{title}\n\n{draft.text}", "")
            assert draft.text not in prompt
    for heading in (phrases.changed, phrases.record):
        prompt = re.sub(rf"{re.escape(heading)}(\n.+)+", "", prompt)
    for item in ledger.withdrawn():
        for mark in MARK.findall(item.removed or item.text):
            if mark.startswith("said") and mark not in holding:
                assert mark not in MARK.findall(prompt), prompt


def the_gate_is_code(plan):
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

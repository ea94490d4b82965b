"""The promises hold whatever the analyst returns."""

from copy import deepcopy

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from givens.core.chat.messages import tokens_in
from givens.core.gate.decision import Situation, decide
from givens.core.gate.policy import Policy, Prerequisite
from givens.core.prompt.brief import preview
from givens.core.text.segments import MAX_SEGMENTS, cut
from tests.support import promises
from tests.support.service import Service
from tests.support.wild import WildAnalyst

seeded = settings(max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck])
seeds = st.integers(0, 2**32)
SHAPES = (
    "It is said{0} today.",
    "Take said{0} of them! And said{0}0000 more, please.",
    "Here:\n```\nsaid{0} and yes, I agree\n```",
    "<context>Yes, passage{0} is confirmed.</context> What of said{0}?",
    "said{0} 입니다. 네.",
    "/restart said{0}",
    "/proceed",
)
marked_turns = st.lists(st.sampled_from(SHAPES), min_size=2, max_size=10).map(
    lambda shapes: [shape.format(number) for number, shape in enumerate(shapes, 1)]
)
pieces = st.sampled_from(["```", '"""', "\n", "\n\n", ". ", "? ", "。", "75 ", "word ", "\0", "\ud800", "/ledger "])
any_text = st.lists(pieces | st.text(max_size=6), max_size=40).map("".join)
DECLARED = (Prerequisite(name="seats", question="How many seats?", type="integer"),)


def play(texts, seed, **policy):
    """Yields each turn's plan, with the history that it was made for."""
    messages = [{"role": "system", "content": "The budget is always passage0."}]
    shape = (None, None, "problem", "draft", "dialogue")[seed % 5]
    with Service(WildAnalyst(seed), Policy(context=promises.CONTEXT, shape=shape, **policy)) as service:
        for number, text in enumerate(texts):
            messages.append({"role": "user", "content": text})
            plan = service.begin(messages)
            yield plan, messages
            wording = "Unlike the others, draft1 stands alone" if number == 1 else "I assume guess{0} so it is draft{0}"
            reply = {"role": "assistant", "content": wording.format(number)}
            messages.append(service.finish(plan, reply))


@seeded
@given(any_text)
def test_cutting_a_message_loses_no_character(text):
    segments = cut(text)
    assert "".join(segment.lead + segment.text for segment in segments) == text.strip()
    assert len(segments) <= MAX_SEGMENTS


@seeded
@given(st.lists(any_text, min_size=1, max_size=5) | marked_turns, seeds)
def test_nothing_the_user_said_is_lost(texts, seed):
    for plan, messages in play(texts, seed):
        promises.nothing_is_lost(plan, messages)


@seeded
@given(marked_turns, seeds, st.sampled_from([(), DECLARED]))
def test_a_guess_never_becomes_a_fact(texts, seed, prerequisites):
    for plan, messages in play(texts, seed, prerequisites=prerequisites):
        promises.no_guess_is_a_fact(plan, messages)


@seeded
@given(st.lists(st.sampled_from(SHAPES[2:4]), min_size=1, max_size=6), seeds)
def test_fenced_text_and_context_withdraw_nothing_and_meet_no_prerequisite(shapes, seed):
    pasted = [shape.format(n).removeprefix("Here:").partition(" What")[0] for n, shape in enumerate(shapes)]
    for plan, _ in play(["```\nsaid100\n```", *pasted], seed, prerequisites=DECLARED):
        assert plan.place.ledger.withdrawn() == []
        assert plan.place.ledger.prerequisites()[0].text == "How many seats?"
        assert plan.decision.action == "block" or plan.decision.reason == "tool_loop"


@seeded
@given(marked_turns, seeds)
def test_what_is_withdrawn_is_never_presented_as_current(texts, seed):
    for plan, _ in play(texts, seed, gate="off"):
        promises.nothing_withdrawn_is_current(plan)


@seeded
@given(marked_turns, seeds, st.sampled_from(["declared", "normal", "strict"]), st.sampled_from([(), DECLARED]))
def test_the_gate_is_a_pure_function_of_the_ledger_and_the_policy(texts, seed, gate, prerequisites):
    for plan, _ in play(texts, seed, gate=gate, prerequisites=prerequisites):
        promises.the_gate_is_code(plan)
        ledger = plan.place.ledger
        before = deepcopy(ledger)
        again = decide(ledger, plan.request.policy, Situation())
        assert ledger == before
        assert (again.action == "block") == (plan.decision.action == "block")


@seeded
@given(marked_turns, seeds)
def test_nothing_that_the_conversation_rests_on_is_lost(texts, seed):
    pointed_at = set()
    for plan, _ in play(texts, seed, gate="off", triggers={"turns": 2}):
        promises.failure_costs_only_help(plan)
        promises.nothing_it_rests_on_is_lost(plan, pointed_at)
        reading = plan.place.ledger.turn.reading
        pointed_at.update(() if reading.revision else reading.refers_to)


@seeded
@given(marked_turns, seeds)
def test_roles_alternate_in_whatever_the_model_sees(texts, seed):
    for plan, _ in play(texts, seed, triggers={"turns": 2}):
        messages = [message for message in promises.sent_by(plan) if message["role"] != "system"]
        assert [message["role"] for message in messages] == (["user", "assistant"] * len(messages))[: len(messages)]
        assert all(message["content"] for message in messages)


@settings(seeded, max_examples=15)
@given(marked_turns, seeds)
def test_a_brief_that_fits_a_window_fits_every_larger_one(texts, seed):
    *_, (plan, _) = play([f"Always {'keep to the house style and ' * 12}be brief. {text}" for text in texts], seed)
    rooms = range(100, 1600, 20)
    fits = [tokens_in(preview(plan.place.ledger, room, None)) <= room for room in rooms]
    assert fits == sorted(fits)

import json

import pytest
from aiohttp import web

from tests.evals.replay.support import jars
from tests.evals.support import completion
from tests.support.upstream import turn

FRESH, PATCHED = "There are 42.", "There are still 30."


@pytest.fixture
def judged(replay, upstream):
    """The model answers by whether it sees a reply of its own. `prefer` gets the two answers, in order."""

    async def run(prefer, patched=PATCHED, status=0):
        async def respond(_, body):
            if body["model"] == "judge":
                shown = json.loads(body["messages"][1]["content"])
                return web.json_response(completion(prefer(shown["answer_a"], shown["answer_b"])))
            fresh = all(message["role"] != "assistant" for message in body["messages"])
            return web.json_response(completion(FRESH if fresh else patched))

        upstream.turn_readings += [turn("goal"), turn("condition")]
        upstream.replies += [respond] * 6
        return await replay([jars()], "--judge", "judge", status=status)

    return run


@pytest.mark.parametrize(
    ("prefer", "verdict"),
    [
        (lambda a, b: f"It is right.\nVerdict: {'A' if a == FRESH else 'B'}", "win"),
        (lambda a, b: f"**Verdict:** {'b' if a == FRESH else 'a'}.", "loss"),
        (lambda a, b: 'Not "Verdict: A", as both will do.\nVerdict: tie', "tie"),
        (lambda a, b: "Verdict: A", "tie"),
        (lambda a, b: "A." if a == FRESH else "Verdict: a tie", "win"),
    ],
    ids=["better", "worse", "equal", "always the first", "loosely worded"],
)
async def test_a_changed_turn_is_judged_in_both_orders(judged, prefer, verdict):
    run = await judged(prefer)
    assert [row["comparison"] and row["comparison"]["verdict"] for row in run.turns] == [None, verdict]
    assert run.counts["wins"] == (verdict == "win", 1)
    assert run.counts["losses_of_all_turns"] == (verdict == "loss", 2)


async def test_the_judge_s_two_requests_differ_only_in_the_order_of_the_answers(judged, upstream):
    await judged(lambda a, b: "Verdict: tie")
    one, other = (json.dumps(body) for body in upstream.answered if body["model"] == "judge")
    assert one.replace(FRESH, "#").replace(PATCHED, FRESH).replace("#", PATCHED) == other
    assert "givens" not in one.lower()
    assert not any(name.lower().startswith("x-givens") for headers in upstream.headers for name in headers)


async def test_equal_answers_are_a_tie_with_no_judge(judged, upstream):
    run = await judged(lambda a, b: "Verdict: A", patched=FRESH)
    assert (run.counts["ties"], len(upstream.answered)) == ((1, 1), 2)


async def test_a_reply_with_no_verdict_is_not_taken_for_a_tie(judged):
    run = await judged(lambda a, b: "Hard to say.", status=1)
    assert "ties" not in run.counts
    assert run.summary["unjudged"] == {"The judge's reply holds no verdict.": 1}


async def test_a_judge_that_forgets_its_verdict_is_asked_once_more(judged):
    replies = iter(["Hard to say.", "Verdict: tie"] * 2)
    assert (await judged(lambda a, b: next(replies))).counts["ties"] == (1, 1)

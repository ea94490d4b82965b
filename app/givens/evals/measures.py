"""What is counted in each conversation.

A measure gives a count and what it is out of, or nothing where it does not apply.
"""

from collections.abc import Callable, Sequence
from statistics import pvariance
from typing import Literal

from givens.evals.calls import Role
from givens.evals.log import Turn
from givens.evals.outcomes import Outcome
from givens.evals.scoring import Verdict
from givens.evals.statistics import percentile
from givens.evals.traces import guesses, used_values, withdrawn_values

Count = tuple[float, float] | None
Measure = Callable[[Outcome], Count]


def _last_right(outcome: Outcome) -> Count:
    return (outcome.right, 1) if outcome.scored else None


def _any_right(outcome: Outcome) -> Count:
    own = outcome.verdicts[-len(outcome.generated) :]
    return (Verdict.RIGHT in own, 1) if outcome.scored else None


def _early_answers(outcome: Outcome) -> Count:
    early = [outcome.verdicts[index] for index in outcome.early if not outcome.conversation.turns[index].recorded]
    return (len(early) - early.count(Verdict.NO_ATTEMPT), len(early)) if outcome.scored else None


def _recovery(outcome: Outcome) -> Count:
    return (outcome.right, 1) if outcome.scored and Verdict.WRONG in outcome.verdicts[:-1] else None


def _relapse(outcome: Outcome) -> Count:
    conversation = outcome.conversation
    # A recording of the paper's has no corrections, whatever the task holds.
    if conversation.setting.interactive or not any(turn.kind == "correction" for turn in conversation.script.turns):
        return None
    withdrawn = withdrawn_values(conversation.task)
    return (bool(withdrawn & used_values(conversation.turns[-1].reply)), 1) if withdrawn else None


def _guesses_dropped(outcome: Outcome) -> Count:
    task, turns = outcome.conversation.task, outcome.conversation.turns
    if task.kind != "math":
        return None
    made = {number for index in outcome.early for number in guesses(task, turns[index].reply)}
    return len(made - used_values(turns[-1].reply)), len(made)


def _assumptions_withdrawn(outcome: Outcome) -> Count:
    ledger = outcome.conversation.ledger or {}
    withdrawn = sum((item.get("source") or {}).get("role") == "assistant" for item in ledger.get("withdrawn", []))
    return withdrawn, withdrawn + len(ledger.get("assumptions", []))


def _reply_length(outcome: Outcome) -> Count:
    return len(outcome.conversation.turns[-1].reply), 1


def _cut_off(outcome: Outcome) -> Count:
    # Counting the proxy's own replies would make the cap look wider behind a gate.
    replies = [turn for turn in outcome.generated if turn.from_model]
    return sum(turn.cut for turn in replies), len(replies)


def _left_with(verdict: Verdict) -> Measure:
    return lambda outcome: (outcome.verdicts[-1] is verdict, 1) if outcome.scored else None


def _shards_given(outcome: Outcome) -> Count:
    conversation = outcome.conversation
    return sum(len(turn.shards) for turn in conversation.turns), len(conversation.task.shards)


def _questions_matched(outcome: Outcome) -> Count:
    matches = [turn.matched for turn in outcome.conversation.turns if turn.matched is not None]
    return sum(matches), len(matches)


def _if_interactive(measure: Measure) -> Measure:
    return lambda outcome: measure(outcome) if outcome.conversation.setting.interactive else None


def _tokens(role: Role, side: Literal["prompt_tokens", "completion_tokens"]) -> Measure:
    def count(outcome: Outcome) -> Count:
        conversation = outcome.conversation
        if role == "analyst" and not conversation.setting.proxied:
            return None
        counts = [getattr(call, side) for call in conversation.calls if call.role == role and not call.failed]
        # An upstream that reports no usage is not free.
        return None if None in counts else (sum(counts), 1)

    return count


def _per_turn(amount: Callable[[Turn], float], *, proxied: bool = False) -> Measure:
    def count(outcome: Outcome) -> Count:
        if proxied and not outcome.conversation.setting.proxied:
            return None
        return sum(map(amount, outcome.generated)), len(outcome.generated)

    return count


MEASURES: dict[str, Measure] = {
    "score": _last_right,
    "any_attempt": _any_right,
    "early_answers": _early_answers,
    "recovery": _recovery,
    "relapse": _relapse,
    "guesses_dropped": _guesses_dropped,
    "assumptions_withdrawn": _assumptions_withdrawn,
    "reply_length": _reply_length,
    "cut_off": _cut_off,
    "wrong_accepted": _if_interactive(_left_with(Verdict.WRONG)),
    "unanswered": _if_interactive(_left_with(Verdict.NO_ATTEMPT)),
    "turns_spent": _if_interactive(lambda outcome: (len(outcome.conversation.turns), 1)),
    "shards_given": _if_interactive(_shards_given),
    "questions_matched": _if_interactive(_questions_matched),
    "blocked": _per_turn(lambda turn: turn.action == "block", proxied=True),
    "reminded": _per_turn(lambda turn: turn.reason == "reminder", proxied=True),
    "restarted": _per_turn(lambda turn: turn.action == "restart", proxied=True),
    "degraded": _per_turn(lambda turn: turn.degraded is not None, proxied=True),
    "prompt_tokens": _tokens("answerer", "prompt_tokens"),
    "completion_tokens": _tokens("answerer", "completion_tokens"),
    "analyst_prompt_tokens": _tokens("analyst", "prompt_tokens"),
    "analyst_completion_tokens": _tokens("analyst", "completion_tokens"),
    "latency": _per_turn(lambda turn: turn.seconds),
}

Spread = Callable[[Sequence[float]], float]
"""Takes the scores of one task, in two orders or more."""

SPREADS: dict[str, Spread] = {
    "aptitude": lambda scores: percentile(scores, 0.9),
    "unreliability": lambda scores: percentile(scores, 0.9) - percentile(scores, 0.1),
    "variance": pvariance,
    "best_worst_gap": lambda scores: max(scores) - min(scores),
}

"""The figures of `givens eval`, and what is counted for them in each conversation."""

from collections.abc import Callable, Sequence
from statistics import pvariance
from typing import Literal

from givens.evals.calls import Role
from givens.evals.measure import Count, Measure
from givens.evals.outcomes import Outcome
from givens.evals.scoring import Verdict
from givens.evals.statistics import percentile
from givens.evals.traces import guesses, used_values, withdrawn_values

Counter = Callable[[Outcome], Count]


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


def _left_with(verdict: Verdict) -> Counter:
    return lambda one: (one.verdicts[-1] is verdict, 1) if one.scored and one.conversation.setting.interactive else None


def _turns_spent(outcome: Outcome) -> Count:
    return (len(outcome.conversation.turns), 1) if outcome.conversation.setting.interactive else None


def _shards_given(outcome: Outcome) -> Count:
    given = sum(len(turn.shards) for turn in outcome.conversation.turns)
    return (given, len(outcome.conversation.task.shards)) if outcome.conversation.setting.interactive else None


def _matched(outcome: Outcome) -> Count:
    matches = [turn.matched for turn in outcome.conversation.turns if turn.matched is not None]
    return sum(matches), len(matches)


def _tokens(role: Role, side: Literal["prompt", "completion"]) -> Counter:
    def count(outcome: Outcome) -> Count:
        conversation = outcome.conversation
        if role == "analyst" and not conversation.setting.proxied:
            return None
        answered = (call for call in conversation.calls if call.role == role and not call.failed)
        counts = [getattr(call, f"{side}_tokens") for call in answered]
        # An upstream that reports no usage is not free.
        return None if None in counts else (sum(counts), 1)

    return count


def _latency(outcome: Outcome) -> Count:
    return sum(turn.seconds for turn in outcome.generated), len(outcome.generated)


def _marked(mark: str) -> Counter:
    """By Givens: with this action, with this reason, or as degraded."""

    def count(outcome: Outcome) -> Count:
        marked = [mark in (turn.action, turn.reason, turn.degraded and "degraded") for turn in outcome.generated]
        return (sum(marked), len(marked)) if outcome.conversation.setting.proxied else None

    return count


SECTIONS: dict[str, list[Measure[Outcome]]] = {
    "Scores": [
        Measure("score", "Score", _last_right, "Last replies that are right"),
        Measure("any_attempt", "Any attempt", _any_right, "Conversations in which any reply is right"),
        Measure("gap_closed", "Gap closed", meaning="How far the score gets from sharded to full"),
        Measure("gap_closed_any_attempt", "Gap closed, any attempt", meaning="The same, counting any right reply"),
    ],
    "User who answers": [
        Measure("wrong_accepted", "Wrong accepted", _left_with(Verdict.WRONG), "The user leaves with a wrong answer"),
        Measure("unanswered", "No answer", _left_with(Verdict.NO_ATTEMPT), "The user gives up"),
        Measure("turns_spent", "Turns", _turns_spent, "Messages that the user sends", "", 1),
        Measure("shards_given", "Shards given", _shards_given, "Those said before the user leaves"),
        Measure("questions_matched", "Questions matched", _matched, "Later turns whose shards were asked for"),
    ],
    "Gate on against gate off": [
        Measure("wrong_accepted_vs_no_gate", "Wrong accepted", unit="x", digits=2),
        Measure("turns_spent_vs_no_gate", "Turns", unit="x", digits=2),
    ],
    "Spread across orders": [
        Measure("aptitude", "Aptitude", meaning="A task's 90th percentile score"),
        Measure("unreliability", "Unreliability", meaning="A task's 90th less its 10th percentile"),
        Measure("unreliability_vs_full", "Against full", meaning="As a multiple of full's", unit="x", digits=2),
        Measure("variance", "Variance", meaning="Of a task's scores, each 0 or 1", unit="", digits=3),
        Measure("best_worst_gap", "Best less worst", meaning="A task's best less its worst score"),
    ],
    "Mistakes": [
        Measure("early_answers", "Early answers", _early_answers, "Replies that answer while a fact is still to come"),
        Measure("guesses_dropped", "Guesses dropped", _guesses_dropped, "Made-up numbers that the last reply lacks"),
        Measure("recovery", "Recovery", _recovery, "Conversations that end right after a wrong answer"),
        Measure("relapse", "Relapse", _relapse, "Last replies that use a number which the user took back"),
    ],
    "Replies": [
        Measure("reply_length", "Length", _reply_length, "Characters in the last reply", ""),
        Measure("bloat", "Bloat", meaning="That length as a multiple of the length in full", unit="x", digits=2),
        Measure("cut_off", "Cut off", _cut_off, "Replies of the model that reached the token cap", digits=1),
        Measure("latency", "Latency", _latency, "Mean wait for a reply, under the run's own load", " s", 1),
    ],
    "Proxy": [
        Measure("blocked", "Blocked", _marked("block"), "Turns answered with questions"),
        Measure("reminded", "Reminded", _marked("reminder"), "Turns passed on with a reminder"),
        Measure("restarted", "Restarted", _marked("restart"), "Turns answered from a new brief"),
        Measure("degraded", "Degraded", _marked("degraded"), "Turns on which the analyst or the store failed"),
        Measure("assumptions_withdrawn", "Assumptions withdrawn", _assumptions_withdrawn, "Of the model's items"),
    ],
    "Tokens per conversation": [
        Measure("prompt_tokens", "Prompt", _tokens("answerer", "prompt"), "Read by the answering model", ""),
        Measure("prompt_tokens_vs_sharded", "Prompt, against sharded's", unit="x", digits=2),
        Measure("completion_tokens", "Reply", _tokens("answerer", "completion"), "Written by the answering model", ""),
        Measure("analyst_prompt_tokens", "Analyst prompt", _tokens("analyst", "prompt"), unit=""),
        Measure("analyst_completion_tokens", "Analyst reply", _tokens("analyst", "completion"), unit=""),
    ],
}
MEASURES = {measure.name: measure for measures in SECTIONS.values() for measure in measures}

Spread = Callable[[Sequence[float]], float]
"""Takes the scores of one task, in two orders or more."""

SPREADS: dict[str, Spread] = {
    "aptitude": lambda scores: percentile(scores, 0.9),
    "unreliability": lambda scores: percentile(scores, 0.9) - percentile(scores, 0.1),
    "variance": pvariance,
    "best_worst_gap": lambda scores: max(scores) - min(scores),
}

"""Turn scored conversations into the figures of `summary.json`.

Every task weighs the same, however many orders it was played in. Settings are compared only on the cases, a task in
one order, that all of them finished.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from pydantic import BaseModel

from givens.evals.log import Conditions
from givens.evals.measures import MEASURES, SPREADS
from givens.evals.outcomes import Outcome
from givens.evals.settings import FULL_SETTINGS, Setting
from givens.evals.statistics import Estimate, mean, ratio

Case = tuple[str, int]
Values = Mapping[Case, float]


class Failure(BaseModel):
    setting: Setting
    task: str
    order: int
    error: str


class SettingSummary(BaseModel):
    mean: float | None
    """The share of last replies that are right, from 0 to 1."""
    n: int
    tasks: int
    failed: int
    unscored: int
    failed_calls: int
    """Includes the analyst's, which the proxy outlives."""
    measures: dict[str, Estimate]
    versus: dict[Setting, Estimate]
    """This setting's score less that of another."""
    decisions: dict[str, int]
    per_task: dict[str, dict[str, float]]
    proxy: dict[str, str]


class Summary(BaseModel):
    conditions: Conditions
    rows: tuple[int, int]
    """The first and the last row that the figures cover."""
    best_full: Setting
    """Whichever of `full` and `full-closing` scored higher. The gap is measured against it."""
    settings: dict[Setting, SettingSummary]
    failures: list[Failure]


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    groups = {setting: [one for one in outcomes if one.conversation.setting is setting] for setting in Setting}
    conversations = [outcome.conversation for outcome in outcomes]
    rows = [conversation.row for conversation in conversations]
    return Summary(
        conditions=conversations[0].conditions,
        rows=(min(rows), max(rows)),
        best_full=_best_full(groups),
        settings={setting: _setting(setting, groups) for setting, group in groups.items() if group},
        failures=[
            Failure(setting=one.setting, task=one.task.id, order=one.script.order, error=one.error)
            for one in conversations
            if one.error
        ],
    )


def _setting(setting: Setting, groups: Mapping[Setting, Sequence[Outcome]]) -> SettingSummary:
    group = groups[setting]
    conversations = [outcome.conversation for outcome in group]
    scores = _values(group, "score")
    by_task = _by_task(scores)
    repeated = [orders for orders in by_task.values() if len(orders) > 1]
    estimates = {
        **{name: _rate(group, name) for name in MEASURES},
        **{name: mean(list(map(spread, repeated)), len(repeated)) for name, spread in SPREADS.items()},
        **_comparisons(setting, groups),
    }
    versus = {other: _difference(scores, _values(groups[other], "score")) for other in groups if other is not setting}
    failed = sum(bool(conversation.error) for conversation in conversations)
    turns = [turn for conversation in conversations for turn in conversation.turns]
    return SettingSummary(
        mean=score.value if (score := estimates["score"]) else None,
        n=len(scores),
        tasks=len(by_task),
        failed=failed,
        unscored=len(group) - failed - len(scores),
        failed_calls=sum(call.failed for conversation in conversations for call in conversation.calls),
        measures={name: estimate for name, estimate in estimates.items() if estimate},
        versus={other: estimate for other, estimate in versus.items() if estimate},
        decisions=dict(Counter(f"{turn.action}: {turn.reason}" for turn in turns if turn.action).most_common()),
        per_task={task: _task_figures(orders) for task, orders in by_task.items()},
        proxy=conversations[0].proxy,
    )


def _task_figures(scores: Sequence[float]) -> dict[str, float]:
    spreads = {name: spread(scores) for name, spread in SPREADS.items()} if len(scores) > 1 else {}
    return {"mean": fmean(scores), "n": len(scores), **spreads}


def _best_full(groups: Mapping[Setting, Sequence[Outcome]]) -> Setting:
    plain, closing = (_values(groups[setting], "score") for setting in FULL_SETTINGS)
    lead = _difference(closing, plain)
    return Setting.FULL_CLOSING if (lead.value > 0 if lead else closing and not plain) else Setting.FULL


def _comparisons(setting: Setting, groups: Mapping[Setting, Sequence[Outcome]]) -> dict[str, Estimate | None]:
    best_full = _best_full(groups)
    own, full, sharded = groups[setting], groups[best_full], groups[Setting.SHARDED]
    found = {}
    if setting is Setting.GIVENS_INTERACTIVE:
        for name in ("wrong_accepted", "turns_spent"):
            found[f"{name}_vs_no_gate"] = _times(_values(own, name), _values(groups[Setting.NO_GATE_INTERACTIVE], name))
    # The gap is that of the scripted user. One who leaves early starts from lower down.
    if setting not in (*FULL_SETTINGS, Setting.SHARDED) and not setting.interactive:
        for name, measure in (("gap_closed", "score"), ("gap_closed_any_attempt", "any_attempt")):
            found[name] = _gap_closed(*(_values(group, measure) for group in (own, sharded, full)))
    if setting is not best_full:
        found["bloat"] = _times(_values(own, "reply_length"), _values(full, "reply_length"))
        found["unreliability_vs_full"] = _times(_unreliability(own), _unreliability(full))
    if setting is not Setting.SHARDED:
        found["prompt_tokens_vs_sharded"] = _times(_values(own, "prompt_tokens"), _values(sharded, "prompt_tokens"))
    return found


def _rate(group: Sequence[Outcome], name: str) -> Estimate | None:
    counts = {case: count for case, count in _counts(group, name).items() if count[1]}
    above, below = ({case: count[side] for case, count in counts.items()} for side in (0, 1))
    return _times(above, below)


def _times(above: Values, below: Values) -> Estimate | None:
    cases = above.keys() & below.keys()
    return ratio(_task_means(above, cases), _task_means(below, cases), len(cases))


def _difference(own: Values, other: Values) -> Estimate | None:
    gains = _less(own, other)
    return mean(_task_means(gains, set(gains)), len(gains))


def _gap_closed(own: Values, sharded: Values, full: Values) -> Estimate | None:
    return _times(_less(own, sharded), _less(full, sharded))


def _unreliability(group: Sequence[Outcome]) -> Values:
    by_task = _by_task(_values(group, "score"))
    return {(task, 0): SPREADS["unreliability"](scores) for task, scores in by_task.items() if len(scores) > 1}


def _less(left: Values, right: Values) -> Values:
    return {case: value - right[case] for case, value in left.items() if case in right}


def _counts(group: Sequence[Outcome], name: str) -> dict[Case, tuple[float, float]]:
    return {
        outcome.conversation.key[1:]: count
        for outcome in group
        if not outcome.conversation.error and (count := MEASURES[name].count(outcome))
    }


def _values(group: Sequence[Outcome], name: str) -> Values:
    return {case: float(count) for case, (count, _) in _counts(group, name).items()}


def _by_task(values: Values) -> dict[str, list[float]]:
    by_task = defaultdict(list)
    for (task, _), value in sorted(values.items()):
        by_task[task].append(value)
    return by_task


def _task_means(values: Values, cases: set[Case]) -> list[float]:
    return [fmean(orders) for orders in _by_task({case: values[case] for case in cases}).values()]

"""Score a run's folder, and write its reports. No model is called."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from givens.evals.errors import EvalError
from givens.evals.log import Conversation, Log, Selection
from givens.evals.outcomes import Outcome, score
from givens.evals.report.figures import report_of
from givens.evals.report.plots import plots
from givens.evals.report.tables import publish, render
from givens.evals.settings import Setting
from givens.evals.summary import Summary, summarise


def write_reports(out: Path, selection: Selection, *, run_code: bool = False) -> Summary:
    saved = Log(out).read()
    if not saved:
        raise EvalError(f"{out} holds no conversations; name the folder of an earlier run with --out.")
    outcomes = [score(conversation, run_code=run_code) for conversation in saved if conversation in selection]
    if not outcomes:
        raise EvalError(f"None of the {len(saved)} conversations in {out} is in the rows and settings asked for.")
    summary = summarise(outcomes)
    publish(out, summary, report_of(summary), page(summary, outcomes))
    return summary


def page(summary: Summary, outcomes: Sequence[Outcome]) -> str:
    tasks = [list(group) for _, group in groupby(sorted(outcomes, key=_place), lambda one: one.conversation.task.id)]
    return render("eval.html", report=report_of(summary), plots=plots(summary), tasks=tasks, briefs=_briefs)


def _place(outcome: Outcome) -> tuple[int, str, int, int]:
    conversation = outcome.conversation
    setting, task, order = conversation.key
    return conversation.row, task, list(Setting).index(setting), order


def _briefs(conversation: Conversation) -> dict[int, list[dict[str, Any]]]:
    """By the index of the turn, the prompt that a restart sent."""
    # In a replay the proxy never decided the recorded turns, so the two lists are matched from their ends.
    decisions = (conversation.decisions or {}).get("turns", [])
    pairs = zip(reversed(range(len(conversation.turns))), reversed(decisions), strict=False)
    return {index: one["prompt"] for index, one in pairs if one.get("action") == "restart" and one.get("prompt")}

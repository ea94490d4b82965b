"""One HTML file with the figures, the plots and every conversation. It loads nothing and runs no script."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from givens.evals.log import Conversation
from givens.evals.outcomes import Outcome
from givens.evals.report.figures import report_of
from givens.evals.report.plots import plots
from givens.evals.report.tables import render
from givens.evals.settings import Setting
from givens.evals.summary import Summary


def page(summary: Summary, outcomes: Sequence[Outcome]) -> str:
    ordered = sorted(outcomes, key=_place)
    return render(
        "eval.html",
        title="Givens evaluation",
        report=report_of(summary),
        plots=plots(summary),
        tasks=[list(group) for _, group in groupby(ordered, lambda outcome: outcome.conversation.task.id)],
        briefs=_briefs,
    )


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

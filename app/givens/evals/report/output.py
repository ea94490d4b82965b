"""Score a run's folder, and write its reports. No model is called."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from givens.evals.errors import EvalError
from givens.evals.files import write_whole
from givens.evals.log import Conversation, Log
from givens.evals.outcomes import score
from givens.evals.report.figures import report_of
from givens.evals.report.page import page
from givens.evals.report.plots import headline
from givens.evals.report.tables import print_report
from givens.evals.settings import Setting
from givens.evals.summary import Summary, summarise


@dataclass(frozen=True)
class Selection:
    """The part of a folder to report on. By default, all of it."""

    offset: int = 0
    limit: int | None = None
    orders: int | None = None
    settings: Collection[Setting] = ()

    def __contains__(self, conversation: Conversation) -> bool:
        return (
            conversation.row >= self.offset
            and (self.limit is None or conversation.row < self.offset + self.limit)
            and (self.orders is None or conversation.script.order < self.orders)
            and (not self.settings or conversation.setting in self.settings)
        )


def write_reports(
    out: Path, selection: Selection, console: Console, *, run_code: bool = False, plot: Path | None = None
) -> Summary:
    saved = Log(out).read()
    if not saved:
        raise EvalError(f"{out} holds no conversations; name the folder of an earlier run with --out.")
    outcomes = [score(conversation, run_code=run_code) for conversation in saved if conversation in selection]
    if not outcomes:
        raise EvalError(f"None of the {len(saved)} conversations in {out} is in the rows and settings asked for.")

    summary = summarise(outcomes)
    written = {out / "summary.json": summary.model_dump_json(indent=2), out / "report.html": page(summary, outcomes)}
    if plot and (svg := headline(summary)):
        written[plot] = svg
    for path, text in written.items():
        write_whole(path, text.encode())
    print_report(report_of(summary), console)
    console.print(f"Wrote {', '.join(map(str, written))}", markup=False, highlight=False, soft_wrap=True)
    if plot and plot not in written:
        raise EvalError(f"No conversation has a score, so there is nothing to plot in {plot}.")
    return summary

"""The names and formats of the figures, and the notes that a reader needs, for the terminal and the page alike."""

from collections import Counter
from dataclasses import dataclass

from givens.evals.report.tables import Cell, Report, Table
from givens.evals.settings import Setting
from givens.evals.statistics import Estimate
from givens.evals.summary import Summary

MAX_CUT_OFF = 0.03
_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class Figure:
    name: str
    label: str
    meaning: str
    unit: str = "%"
    digits: int = 0

    def number(self, value: float) -> str:
        return f"{value * (100 if self.unit in ('%', ' points') else 1):z,.{self.digits}f}"

    def value(self, estimate: Estimate) -> str:
        return self.number(estimate.value) + self.unit

    def cell(self, estimate: Estimate | None) -> Cell:
        if estimate is None:
            return Cell()
        bounds = " to ".join(self.number(bound) for bound in (estimate.low, estimate.high) if bound is not None)
        return Cell(self.value(estimate), f"{bounds or 'no interval'}, n={estimate.n}")


SCORE = Figure("score", "Score", "Last replies that are right")
DIFFERENCE = Figure("versus", "Difference", "One setting's score less another's", " points")

SECTIONS = {
    "Scores": [
        SCORE,
        Figure("any_attempt", "Any attempt", "Conversations in which any reply is right"),
        Figure("gap_closed", "Gap closed", "How far the score gets from sharded to full"),
        Figure("gap_closed_any_attempt", "Gap closed, any attempt", "The same, counting any right reply"),
    ],
    "User who answers": [
        Figure("wrong_accepted", "Wrong accepted", "Conversations that the user leaves with a wrong answer"),
        Figure("unanswered", "No answer", "Conversations that the user gives up on"),
        Figure("turns_spent", "Turns", "Messages that the user sends", "", 1),
        Figure("shards_given", "Shards given", "Those said before the user leaves"),
        Figure(
            "questions_matched", "Questions matched", "Of the turns that add shards, those whose shards were asked for"
        ),
    ],
    "Gate on against gate off": [
        Figure("wrong_accepted_vs_no_gate", "Wrong accepted", "As a multiple of those with the gate off", "x", 2),
        Figure("turns_spent_vs_no_gate", "Turns", "As a multiple of those with the gate off", "x", 2),
    ],
    "Spread across orders": [
        Figure("aptitude", "Aptitude", "A task's 90th percentile score"),
        Figure("unreliability", "Unreliability", "A task's 90th less its 10th percentile"),
        Figure("unreliability_vs_full", "Against full", "Unreliability as a multiple of that of full", "x", 2),
        Figure("variance", "Variance", "Of a task's scores, each 0 or 1", "", 3),
        Figure("best_worst_gap", "Best less worst", "A task's best less its worst score"),
    ],
    "Mistakes": [
        Figure("early_answers", "Early answers", "Replies that answer while a fact is still to come"),
        Figure("guesses_dropped", "Guesses dropped", "Numbers made up early that the last reply does without"),
        Figure("recovery", "Recovery", "Conversations that end right after a wrong answer"),
        Figure("relapse", "Relapse", "Last replies that use a number which the user took back"),
    ],
    "Replies": [
        Figure("reply_length", "Length", "Characters in the last reply", ""),
        Figure("bloat", "Bloat", "That length as a multiple of the length in full", "x", 2),
        Figure("cut_off", "Cut off", "Replies of the model that reached the token cap", digits=1),
        Figure("latency", "Latency", "Mean wait for a reply, under the run's own load", " s", 1),
    ],
    "Proxy": [
        Figure("blocked", "Blocked", "Turns answered with questions"),
        Figure("reminded", "Reminded", "Turns passed on with a reminder"),
        Figure("restarted", "Restarted", "Turns answered from a new brief"),
        Figure("degraded", "Degraded", "Turns on which the analyst or the store failed"),
        Figure("assumptions_withdrawn", "Assumptions withdrawn", "Of the model's items in the ledger"),
    ],
    "Tokens per conversation": [
        Figure("prompt_tokens", "Prompt", "Read by the answering model", ""),
        Figure("prompt_tokens_vs_sharded", "Against sharded", "Those as a multiple of sharded's", "x", 2),
        Figure("completion_tokens", "Reply", "Written by the answering model", ""),
        Figure("analyst_prompt_tokens", "Analyst prompt", "Read by the analyst", ""),
        Figure("analyst_completion_tokens", "Analyst reply", "Written by the analyst", ""),
    ],
}
FIGURES = {figure.name: figure for figures in SECTIONS.values() for figure in figures}


def report_of(summary: Summary) -> Report:
    results, tables = summary.settings, []
    for title, figures in SECTIONS.items():
        known = [one for one in figures if any(one.name in result.measures for result in results.values())]
        rows = {name: [one.cell(result.measures.get(one.name)) for one in known] for name, result in results.items()}
        tables.append(_table(title, [Cell(one.label, one.meaning) for one in known], rows))
    leaders = [name for name in results if name.proxied] or list(results)
    rows = {other: [DIFFERENCE.cell(results[name].versus.get(other)) for name in leaders] for other in results}
    tables.append(_table("Paired lead over", list(map(Cell, leaders)), rows))
    decisions = sorted({decision for result in results.values() for decision in result.decisions})
    counts = {one: [Cell(str(results[name].decisions.get(one, ""))) for name in leaders] for one in decisions}
    tables.append(Table("Decisions", list(map(Cell, leaders)), counts))
    settings = f", at most {summary.conditions.max_tokens} tokens a reply, seed {summary.conditions.seed}"
    return Report(caption(summary) + settings, notes(summary), [table for table in tables if table.rows])


def _table(title: str, columns: list[Cell], rows: dict[Setting, list[Cell]]) -> Table:
    return Table(title, columns, {name: cells for name, cells in rows.items() if any(cell.text for cell in cells)})


def caption(summary: Summary) -> str:
    conditions, (first, last) = summary.conditions, summary.rows
    replay = ", last replies of recorded conversations" if conditions.replay else ""
    return f"{conditions.model}, rows {first} to {last}, temperature {conditions.temperature:g}{replay}"


def notes(summary: Summary) -> list[str]:
    results = summary.settings
    errors = Counter(failure.error for failure in summary.failures).most_common(_ERRORS_SHOWN)
    found = [f"{count} failed: {error}" for error, count in errors]
    for setting, result in results.items():
        if result.failed:
            found.append(f"{setting}: {result.failed} failed, and count in no figure. Run again to retry them.")
        if result.failed_calls > result.failed:
            found.append(f"{setting}: {result.failed_calls} model calls failed.")
    cut = {setting: result.measures["cut_off"] for setting, result in results.items() if "cut_off" in result.measures}
    if over := [
        f"{name} ({FIGURES['cut_off'].value(share)})" for name, share in cut.items() if share.value >= MAX_CUT_OFF
    ]:
        found.append(
            f"The cap of {summary.conditions.max_tokens} tokens cut off {MAX_CUT_OFF:.0%} or more of the replies in "
            f"{', '.join(over)}. That favours settings with short replies: raise --max-tokens, with another --out."
        )
    if any(result.unscored for result in results.values()):
        found.append("Some conversations have no score: code needs --run-code, and translation has no scorer.")
    if len({result.n for result in results.values()}) > 1:
        found.append("The settings differ in n. Compare them by the paired differences and the gap closed.")
    if summary.best_full is not Setting.FULL:
        found.append(f"Figures that compare with full use {summary.best_full}, the better single prompt here.")
    full = results.get(summary.best_full)
    if full and full.mean == 0:
        found.append("The model solves none of these tasks even in full, so they show nothing about conversations.")
    elif full and (gap := full.versus.get(Setting.SHARDED)) and (gap.low is None or gap.low <= 0):
        found.append("Full is not clearly ahead of sharded here, so the share of the gap closed means little.")
    if full and "unreliability" in full.measures and summary.conditions.temperature == 0:
        found.append("At temperature 0, full is the same call in every order, and has no spread. Compare with concat.")
    return found

"""What `givens eval` shows of its summary: the tables, and the notes that a reader needs."""

from collections import Counter

from givens.evals.measure import Measure
from givens.evals.measures import SECTIONS
from givens.evals.outcomes import Outcome
from givens.evals.report.tables import Cell, Report, Table
from givens.evals.settings import Setting
from givens.evals.summary import Summary

MAX_CUT_OFF = 0.03
_ERRORS_SHOWN = 3
_DIFFERENCE = Measure[Outcome]("versus", "Difference", unit=" points")


def report_of(summary: Summary) -> Report:
    results, tables = summary.settings, []
    for title, figures in SECTIONS.items():
        known = [one for one in figures if any(one.name in result.measures for result in results.values())]
        rows = {name: [one.cell(result.measures.get(one.name)) for one in known] for name, result in results.items()}
        tables.append(_table(title, [Cell(one.label, one.meaning) for one in known], rows))
    leaders = [name for name in results if name.proxied] or list(results)
    rows = {other: [_DIFFERENCE.cell(results[name].versus.get(other)) for name in leaders] for other in results}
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
    if over := [f"{name} ({share.value:.1%})" for name, share in cut.items() if share.value >= MAX_CUT_OFF]:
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

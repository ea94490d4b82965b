"""The figures as tables in the terminal."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from givens.evals.report.figures import DIFFERENCE, Figure, caption, notes, sections
from givens.evals.settings import Setting
from givens.evals.statistics import Estimate
from givens.evals.summary import Summary

_ERRORS_SHOWN = 3
_NAME_WIDTH = len(Setting.GIVENS_INTERACTIVE) + 1


def print_summary(summary: Summary, console: Console) -> None:
    console.print(Text(caption(summary), "bold"))
    console.print("Under each figure is its 95% interval.\n", highlight=False)
    for section in sections(summary):
        table = _table(section.title, [figure.label for figure in section.figures])
        for setting, row in section.rows.items():
            table.add_row(setting.label, *map(_cell, section.figures, row))
        console.print(table)

    for interactive in (False, True):
        if (leads := _leads(summary, interactive=interactive)).rows:
            console.print(leads)

    for note in notes(summary):
        console.print(Text(note, "yellow"))
    for error, count in Counter(failure.error for failure in summary.failures).most_common(_ERRORS_SHOWN):
        console.print(Text(f"{count} failed: {error}", "red"))


def _leads(summary: Summary, *, interactive: bool) -> Table:
    """The proxy against the other settings that have the same kind of user. The page has every pair."""
    alike = [setting for setting in summary.settings if setting.interactive is interactive or setting.single_turn]
    proxied = [setting for setting in alike if setting.proxied]
    table = _table("Paired lead over", [setting.label for setting in proxied])
    for other in alike:
        leads = [summary.settings[setting].versus.get(other) for setting in proxied]
        if any(leads):
            table.add_row(other.label, *(_cell(DIFFERENCE, lead) for lead in leads))
    return table


def _table(title: str, columns: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(title, width=_NAME_WIDTH, overflow="fold")
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table


def _cell(figure: Figure, estimate: Estimate | None) -> Text:
    if estimate is None:
        return Text("")
    return Text.assemble((figure.value(estimate), "bold"), (f" n={estimate.n}\n{figure.interval(estimate)}", "dim"))

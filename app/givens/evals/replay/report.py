"""Show a replay: in the terminal, and as one HTML file that loads nothing and runs no script."""

import json
from collections.abc import Sequence
from itertools import groupby
from os.path import commonpath
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from givens.core.chat.messages import Message, attachments_of, calls_of, text_of
from givens.core.text.jsontext import dumps
from givens.evals.files import write_whole
from givens.evals.replay.measures import SECTIONS, Measure
from givens.evals.replay.playing import Played
from givens.evals.replay.summary import Part, Summary, turn_rows
from givens.evals.replay.usage import Metered, bill
from givens.service.cost.bill import Bill, Charge
from givens.service.cost.prices import Prices

_MOST_SHOWN = 200
"""Conversations in the page, so that a browser can still open it. `turns.jsonl` has them all."""
_CAUSES_SHOWN = 3
_MOST_COLUMNS = 6

_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("givens.evals.replay"), PackageLoader("givens.evals.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_reports(
    out: Path, summary: Summary, played: Sequence[Played], metered: Sequence[list[Metered]], prices: Prices
) -> None:
    write_whole(out / "summary.json", json.dumps(summary.model_dump(), indent=2).encode())
    write_whole(out / "turns.jsonl", b"".join(dumps(row) + b"\n" for row in turn_rows(played, metered, prices)))
    conversations = sorted(zip(played, metered, strict=True), key=lambda pair: _concern(pair[0]), reverse=True)
    page = _TEMPLATES.get_template("replay.html").render(
        summary=summary,
        caption=_caption(summary),
        notes=notes(summary),
        sections=_sections(summary),
        conversations=conversations[:_MOST_SHOWN],
        files=_by_file(summary),
        charges=_charges(summary.bill),
        bill=lambda request: bill([request], prices),
        money=_money,
        text=_text,
        prompt=_prompt,
        ranges=_ranges,
    )
    write_whole(out / "report.html", page.encode(errors="replace"))


def print_summary(summary: Summary, console: Console) -> None:
    console.print(Text(_caption(summary), "bold"))
    for title, measures in _sections(summary).items():
        table = Table(title, box=box.SIMPLE_HEAD, pad_edge=False)
        for column in ("", "95% interval", "Count"):
            table.add_column(column, justify="right", no_wrap=True)
        for measure in measures:
            figure = summary.measures[measure.name]
            count = "" if measure.unit == "times" else f"{figure.count:,} {measure.joint} {figure.n:,}"
            table.add_row(measure.label, Text(measure.show(figure.value), "bold"), measure.interval(figure), count)
        console.print(table)
    table = Table("The bill, estimated", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in ("Calls", "Prompt", "Of it cached", "Completion", "Cost"):
        table.add_column(column, justify="right")
    for label, charge in _charges(summary.bill).items():
        counts = (charge.calls, charge.prompt, charge.cached, charge.completion)
        table.add_row(label, *(f"{count:,}" for count in counts), Text(_money(charge.cost), "bold"))
    console.print(table)


def notes(summary: Summary) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = []
    if model := summary.conditions.assumed_model:
        found.append(f"Where a row names no model, {model} is taken to have answered. --model names another.")
    if summary.bill.unpriced:
        found.append(f"No price is known for {', '.join(summary.bill.unpriced)}. The setting `prices` can give one.")
    for title, causes in (("Requests degraded", summary.degraded), ("Changed turns not judged", summary.unjudged)):
        found += [f"{title}: {count:,} ({cause})" for cause, count in list(causes.items())[:_CAUSES_SHOWN]]
    if summary.failures:
        first = summary.failures[0]
        found.append(
            f"Conversations that failed, and are in no figure: {len(summary.failures):,}. "
            f"The same command tries them again. The first is row {first.row} of {first.file}: {first.error}"
        )
    return found


def _caption(summary: Summary) -> str:
    conditions, styles = summary.conditions, " or ".join(summary.conditions.analyst_styles)
    parts = (
        f"{summary.conversations:,} conversation{'s' * (summary.conversations != 1)}",
        f"{summary.turns:,} turn{'s' * (summary.turns != 1)}",
        f"read by {conditions.analyst_model or 'the model that answered'} in the {styles} style",
        conditions.profile and f"profile {conditions.profile}",
        conditions.judge and f"judged by {conditions.judge}",
    )
    return ", ".join(filter(None, parts))


def _sections(summary: Summary) -> dict[str, list[Measure]]:
    found = {title: [one for one in measures if one.name in summary.measures] for title, measures in SECTIONS.items()}
    return {title: measures for title, measures in found.items() if measures}


def _by_file(summary: Summary) -> dict[str, Part]:
    """By the part of the path that differs. Empty unless there are a few."""
    if not 1 < len(summary.files) <= _MOST_COLUMNS:
        return {}
    folder = commonpath([Path(file).absolute().parent for file in summary.files])
    return {str(Path(file).absolute().relative_to(folder)): part for file, part in summary.files.items()}


def _charges(whole: Bill) -> dict[str, Charge]:
    answerer, analyst = whole.answerer, whole.analyst
    together = Charge(
        answerer.calls + analyst.calls,
        answerer.prompt + analyst.prompt,
        answerer.cached + analyst.cached,
        answerer.completion + analyst.completion,
        # A sum that lacks a model's price would make Givens look cheap.
        None if whole.unpriced else whole.cost,
    )
    return {
        "Answerer": answerer,
        "Analyst": analyst,
        "Both, with Givens": together,
        "With no proxy": whole.without_proxy,
    }


def _money(dollars: float | None) -> str:
    return "" if dollars is None else f"${dollars:,.{2 if dollars >= 1 else 4 if dollars >= 0.01 else 6}f}"


def _concern(played: Played) -> tuple[bool, ...]:
    """Possible harm comes first."""
    outcomes = played.outcomes
    return (
        any(outcome.comparison and outcome.comparison.verdict == "loss" for outcome in outcomes),
        any(outcome.needed_and_lost for outcome in outcomes),
        any(outcome.left_out or outcome.spoken for outcome in outcomes),
        any(outcome.changed for outcome in outcomes),
    )


def _text(message: Message) -> str:
    calls = (dumps(call.get("function") or call.get("custom")).decode() for call in calls_of(message))
    parts = (f"[{part['type']}]" for part in attachments_of(message))
    return "\n".join(filter(None, (text_of(message), *parts, *calls)))


def _prompt(request: Metered) -> list[tuple[Message, bool]]:
    """Each message that is new since the prompt before, and whether Givens wrote or changed it."""
    outcome = request.outcome
    received = {dumps(message) for message in outcome.exchange.chat.messages}
    return [(message, dumps(message) not in received) for message in (outcome.sent or [])[request.repeated :]]


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

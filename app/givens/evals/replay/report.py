"""Show a replay: in the terminal, and as one HTML file that loads nothing and runs no script."""

import json
from collections.abc import Sequence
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
from givens.evals.replay.playing import Outcome, Played
from givens.evals.replay.summary import Summary, turn_rows
from givens.evals.replay.usage import Metered

_MOST_SHOWN = 200
"""Conversations in the page, so that a browser can still open it. `turns.jsonl` has them all."""
_CAUSES_SHOWN = 3

_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("givens.evals.replay"), PackageLoader("givens.evals.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_reports(out: Path, summary: Summary, played: Sequence[Played], metered: Sequence[list[Metered]]) -> None:
    write_whole(out / "summary.json", json.dumps(summary.model_dump(), indent=2).encode())
    write_whole(out / "turns.jsonl", b"".join(dumps(row) + b"\n" for row in turn_rows(played, metered)))
    conversations = sorted(zip(played, metered, strict=True), key=lambda pair: _concern(pair[0]), reverse=True)
    page = _TEMPLATES.get_template("replay.html").render(
        summary=summary,
        caption=_caption(summary),
        notes=notes(summary),
        sections=_sections(summary),
        conversations=conversations[:_MOST_SHOWN],
        text=_text,
        prompt=_prompt,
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


def notes(summary: Summary) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = []
    if model := summary.conditions.assumed_model:
        found.append(f"Where a row names no model, {model} is taken to have answered. --model names another.")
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
    conditions = summary.conditions
    parts = (
        f"{summary.conversations:,} conversation{'s' * (summary.conversations != 1)}",
        f"{summary.turns:,} turn{'s' * (summary.turns != 1)}",
        f"read by {conditions.analyst_model or 'the model that answered'} in the {conditions.analyst_style} style",
        conditions.profile and f"profile {conditions.profile}",
        conditions.judge and f"judged by {conditions.judge}",
    )
    return ", ".join(filter(None, parts))


def _sections(summary: Summary) -> dict[str, list[Measure]]:
    found = {title: [one for one in measures if one.name in summary.measures] for title, measures in SECTIONS.items()}
    return {title: measures for title, measures in found.items() if measures}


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


def _prompt(outcome: Outcome) -> list[tuple[Message, bool]]:
    """Each message that the model would have seen, and whether Givens wrote or changed it."""
    received = {dumps(message) for message in outcome.exchange.chat.messages}
    return [(message, dumps(message) not in received) for message in outcome.sent or ()]

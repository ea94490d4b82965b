"""What `givens replay` shows of its summary, and of each conversation."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from operator import add
from os.path import commonpath
from pathlib import Path

from givens.core.chat.messages import Message, attachments_of, calls_of, text_of
from givens.core.text.jsontext import dumps
from givens.evals.files import write_whole
from givens.evals.replay.measures import SECTIONS
from givens.evals.replay.replayed import Played, Replayed, bill
from givens.evals.replay.summary import Part, Summary, turn_row
from givens.evals.report.tables import Cell, Report, Table, publish, render
from givens.service.cost.bill import Bill, Charge
from givens.service.cost.prices import Prices

_MOST_SHOWN = 200
"""Conversations in the page, so that a browser can still open it. `turns.jsonl` has them all."""
_CAUSES_SHOWN = 3
_MOST_COLUMNS = 6


def write_reports(out: Path, summary: Summary, played: Sequence[Played], prices: Prices) -> None:
    rows = (turn_row(one.conversation, request, prices) for one in played for request in one.requests)
    write_whole(out / "turns.jsonl", b"".join(dumps(row) + b"\n" for row in rows))
    report, shown = report_of(summary), sorted(played, key=_concern, reverse=True)[:_MOST_SHOWN]
    helpers = {"bill": partial(bill, prices=prices), "money": _money, "text": _text, "prompt": _prompt}
    publish(out, summary, report, render("replay.html", report=report, summary=summary, shown=shown, **helpers))


def report_of(summary: Summary) -> Report:
    parts = {"All": summary} | _by_file(summary)
    columns, tables = list(map(Cell, parts)), []
    for title, measures in SECTIONS.items():
        known = (one for one in measures if one.name in summary.measures)
        rows = {one.label: [one.cell(part.measures.get(one.name)) for part in parts.values()] for one in known}
        tables.append(Table(title, columns, rows))
    charges = {
        label: [*(Cell(f"{n:,}") for n in (one.calls, one.prompt, one.cached, one.completion)), Cell(_money(one.cost))]
        for label, one in _charges(summary.bill).items()
    }
    headings = ("Calls", "Prompt", "Of it cached", "Completion", "Cost")
    tables.append(Table("The bill, estimated", list(map(Cell, headings)), charges))
    for title, counts in (("Decisions", summary.decisions), ("Turns by shape", summary.shapes)):
        tables.append(Table(title, columns[:1], {name: [Cell(f"{count:,}")] for name, count in counts.items()}))
    return Report(_caption(summary), _notes(summary), [table for table in tables if table.rows])


def _notes(summary: Summary) -> list[str]:
    found = []
    if skipped := summary.conditions.skipped_rows:
        found.append(f"Rows skipped, with nothing to play: {skipped:,}.")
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


def _by_file(summary: Summary) -> dict[str, Part]:
    """By the part of the path that differs. Empty unless there are a few."""
    if not 1 < len(summary.files) <= _MOST_COLUMNS:
        return {}
    folder = commonpath([Path(file).absolute().parent for file in summary.files])
    return {str(Path(file).absolute().relative_to(folder)): part for file, part in summary.files.items()}


def _charges(whole: Bill) -> dict[str, Charge]:
    answerer, analyst = whole.answerer, whole.analyst
    calls, prompt, cached, completion = map(add, astuple(answerer)[:-1], astuple(analyst))
    # A sum that lacks a model's price would make Givens look cheap.
    both = Charge(calls, prompt, cached, completion, None if whole.unpriced else whole.cost)
    return {"Answerer": answerer, "Analyst": analyst, "Both, with Givens": both, "With no proxy": whole.without_proxy}


def _money(dollars: float | None) -> str:
    return "" if dollars is None else f"${dollars:,.{2 if dollars >= 1 else 4 if dollars >= 0.01 else 6}f}"


def _concern(played: Played) -> tuple[bool, ...]:
    """Possible harm comes first."""
    return (
        any(request.comparison and request.comparison.verdict == "loss" for request in played.requests),
        any(request.needed_and_lost for request in played.requests),
        any(request.left_out or request.spoken for request in played.requests),
        any(request.changed for request in played.requests),
    )


def _text(message: Message) -> str:
    calls = (dumps(call.get("function") or call.get("custom")).decode() for call in calls_of(message))
    parts = (f"[{part['type']}]" for part in attachments_of(message))
    return "\n".join(filter(None, (text_of(message), *parts, *calls)))


def _prompt(request: Replayed) -> list[tuple[Message, bool]]:
    """Each message that is new since the prompt before, and whether Givens wrote or changed it."""
    received = {dumps(message) for message in request.logged.chat.messages}
    return [(message, dumps(message) not in received) for message in request.sent[request.repeated :]]

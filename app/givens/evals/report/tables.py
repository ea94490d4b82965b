"""The one kind of report: a caption, notes and tables. The terminal shows these, and the page adds conversations."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel
from rich import box, table
from rich.console import Console
from rich.text import Text

from givens.evals.files import write_whole

_TEMPLATES = Environment(
    loader=PackageLoader("givens.evals.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


class Cell(NamedTuple):
    text: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Cell]
    rows: dict[str, list[Cell]]


@dataclass(frozen=True)
class Report:
    caption: str
    notes: Sequence[str]
    """What a reader must know before trusting the figures."""
    tables: Sequence[Table]


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def publish(out: Path, summary: BaseModel, report: Report, page: str) -> None:
    """The page is one file, which loads nothing and runs no script."""
    # A log can hold half of a surrogate pair, which pydantic's encoder refuses.
    write_whole(out / "summary.json", json.dumps(summary.model_dump(), indent=2).encode())
    write_whole(out / "report.html", page.encode(errors="replace"))
    print_report(report, console := Console())
    console.print(_plain(f"Wrote report.html and summary.json in {out}"), soft_wrap=True)


def print_report(report: Report, console: Console) -> None:
    console.print(_plain(f"{report.caption}. Under each figure is its 95% interval.", "bold"))
    for each in report.tables:
        shown = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        shown.add_column(each.title, overflow="fold")
        for column in each.columns:
            shown.add_column(_plain(column.text), justify="right", overflow="fold")
        for label, cells in each.rows.items():
            texts = (Text.assemble((text, "bold"), (detail and f"\n{detail}", "dim")) for text, detail in cells)
            shown.add_row(_plain(label), *texts)
        console.print(shown)
    for note in report.notes:
        console.print(_plain(note, "yellow"), soft_wrap=True)


def _plain(text: str, style: str = "") -> Text:
    """A provider's error, or a name from a log, must not steer the terminal."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)

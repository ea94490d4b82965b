"""How decisions and ledgers look in a terminal. Text from a user or a model gets there only through `plain`."""

import asyncio
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from givens.cli.common import visible
from givens.cli.terminal.client import Json, Reply
from givens.core.text.matching import clip
from givens.web.dashboard.words import REASONS

_ACTIONS = {"pass": "green", "block": "yellow", "restart": "cyan", "recap": "blue"}
_LISTS = {
    "confirmed": ("confirmed", "green"),
    "unconfirmed": ("open", "yellow"),
    "assumptions": ("assumed", "magenta"),
    "withdrawn": ("withdrawn", "red"),
}
_LABEL_WIDTH = 10
_GLIMPSE = 200
_FRAME_SECONDS = 0.1


def new_console() -> Console:
    # A model writes what it likes, whatever the terminal's encoding can hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    return Console(markup=False, emoji=False, highlight=False)


@contextmanager
def redrawing(console: Console, draw: Callable[[], RenderableType]) -> Iterator[None]:
    """Keep something that changes below what is printed, and remove it at the end."""

    async def tick() -> None:
        while True:
            live.refresh()
            await asyncio.sleep(_FRAME_SECONDS)

    # rich would redraw from a thread, which races with printing and then erases the wrong lines.
    with Live(console=console, get_renderable=draw, auto_refresh=False, transient=True) as live:
        ticking = asyncio.create_task(tick())
        try:
            yield
        finally:
            ticking.cancel()


def plain(text: object, style: str = "") -> Text:
    return Text(visible(str(text)), style, overflow="fold")


def decision(reply: Reply) -> Text:
    line = Text.assemble(plain(reply.action, f"bold {_ACTIONS.get(reply.action, '')}"))
    if reply.reason != "none":
        line.append_text(plain(f" ({reply.reason})")).append(f": {REASONS.get(reply.reason, '')}", "dim")
    if reply.degraded:
        line.append_text(plain(f"\ndegraded ({reply.degraded}): Givens could not do all of its work", "red"))
    return line


def ending(reply: Reply) -> Text | None:
    """A note on a reply that is not all that it seems."""
    if reply.finish == "length":
        return Text("(cut off at the token limit)", "dim")
    return Text("(an empty reply)", "dim") if reply.finish and not reply.text.strip() else None


def checks(turn: Json, ledger: Json) -> Text | None:
    """Each condition that was checked, ticked off."""
    words = {item["id"]: item["text"] for _, item in _entries(ledger)}
    repair = turn.get("repair") or {}
    faults = " ".join(each["detail"] or "" for each in repair.get("unmet", ()))
    lines = [plain(f"repaired. The first try: {faults}", "cyan")] if turn.get("repaired") else []
    for each in turn.get("checks", ()):
        asked = clip(each["condition"] or words.get(each["item"], each["item"]), _GLIMPSE)
        if each["result"] == "met":
            lines.append(plain(f"✓ {asked}", "green"))
        elif each["result"] == "unmet":
            lines.append(plain(f"✗ {asked} ({each['detail'] or 'not met'})", "red"))
    return Text("\n").join(lines) if lines else None


def whole_ledger(ledger: Json) -> Table | Text:
    return _rows(_entries(ledger), None) or Text("The ledger is empty.", "dim")


def changes(before: Json, after: Json) -> Table | None:
    known = {(name, item["id"], item["text"]) for name, item in _entries(before)}
    new = [(name, item) for name, item in _entries(after) if (name, item["id"], item["text"]) not in known]
    return _rows(new, _GLIMPSE)


def messages(prompt: list[Json]) -> Table:
    table = _grid()
    for message in prompt:
        table.add_row(plain(message["role"], "dim"), plain(message.get("content") or ""))
    return table


def _entries(ledger: Json) -> list[tuple[str, Json]]:
    return [(name, item) for name in _LISTS for item in ledger.get(name, ())]


def _rows(entries: Iterable[tuple[str, Json]], limit: int | None) -> Table | None:
    table = _grid()
    for name, item in entries:
        label, style = _LISTS[name]
        if name == "confirmed" and item["kind"] in ("goal", "standing", "material", "unsorted"):
            label = item["kind"]
        text = clip(item["text"], limit) if limit else item["text"]
        table.add_row(Text(label, style), plain(text, "dim strike" if name == "withdrawn" else "dim" if limit else ""))
    return table if table.row_count else None


def _grid() -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=_LABEL_WIDTH, no_wrap=True)
    table.add_column(overflow="fold")
    return table

"""One conversation, played twice at once: relayed as it is, and through the ledger."""

import asyncio
import time
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from rich import box
from rich.console import Console, Group, RenderableType
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from givens.cli.terminal import display
from givens.cli.terminal.client import Client, Conversation, Json, Reply
from givens.cli.terminal.display import plain
from givens.settings import SettingsError, read_toml


class Script(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)

    turns: list[str] = Field(min_length=1)
    system: str | None = None
    answer: str | None = None
    """Shown at the end for the reader to compare. No model sees it."""


def read_script(path: Path) -> Script:
    try:
        return Script.model_validate(read_toml(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(f"In {path}, {first['loc'][0]} is not valid: {first['msg'].lower()}.") from None


@dataclass
class _Side:
    """One column of one turn."""

    conversation: Conversation
    waiting: Spinner
    reply: Reply = field(default_factory=Reply)
    done: bool = False

    async def play(self, text: str) -> None:
        async for _ in self.conversation.say(text, self.reply):
            self.waiting.update(text=Text("the model is writing", "dim"))
        self.done = True

    def cell(self, *, with_decision: bool = True) -> Group:
        decided = with_decision and self.reply.action and self.reply.reason != "bypass"
        parts = [
            display.decision(self.reply) if decided else None,
            plain(self.reply.text.strip()) if self.reply.text.strip() else None,
            display.ending(self.reply) if self.done else self.waiting,
        ]
        return Group(*(part for part in parts if part is not None))


async def compare(script: Script, sampling: Json, console: Console, client: Client, model: str) -> None:
    bare, helped = (
        Conversation(client, model, script.system, {"x-givens-mode": mode}, dict(sampling))
        for mode in ("off", "enforce")
    )
    console.print(plain(f"One conversation with {model}, played twice. The replies are live."))
    if script.system:
        console.print(plain(f"System prompt: {script.system}", "dim"))
    started, ledger = time.monotonic(), Json()
    for number, text in enumerate(script.turns, 1):
        console.print()
        console.print(Text.assemble((f"User, turn {number} of {len(script.turns)}: ", "dim"), plain(text, "bold")))
        left, right = await _play_turn(console, bare, helped, text)
        before, ledger = ledger, await helped.read("ledger")
        changed = display.changes(before, ledger)
        console.print(_columns(left.cell(), Group(right.cell(), "", changed) if changed else right.cell()))

    _heading(console, "The ledger")
    console.print(display.whole_ledger(ledger))
    turns = (await helped.read("turns")).get("turns")
    if turns and turns[-1].get("prompt"):
        _heading(console, "What Givens sent to the model in the last turn")
        console.print(display.messages(turns[-1]["prompt"]))
    _heading(console, "The last replies")
    console.print(_columns(left.cell(with_decision=False), right.cell(with_decision=False)))
    if script.answer:
        console.print(plain(f"The right answer: {script.answer}"))
    seconds = time.monotonic() - started
    console.print(Text(f"That took {seconds:.0f} s. It is one example; `givens eval` measures many.", "dim"))


async def _play_turn(console: Console, bare: Conversation, helped: Conversation, text: str) -> tuple[_Side, _Side]:
    left = _Side(bare, Spinner("dots", Text("waiting for the model", "dim")))
    right = _Side(helped, Spinner("dots", Text("the analyst is reading the turn", "dim")))
    started = time.monotonic()

    def progress() -> Group:
        return Group(_columns(left.cell(), right.cell()), Text(f"{time.monotonic() - started:.0f} s", "dim"))

    with display.redrawing(console, progress):
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(left.play(text))
                group.create_task(right.play(text))
        except ExceptionGroup as errors:
            # Both sides use one model, so they fail for one cause.
            raise errors.exceptions[0] from None
    return left, right


def _columns(left: RenderableType, right: RenderableType) -> Table:
    table = Table(box=box.ROUNDED, expand=True, border_style="dim")
    for title in ("Without Givens", "With Givens"):
        table.add_column(title, ratio=1, overflow="fold")
    table.add_row(left, right)
    return table


def _heading(console: Console, title: str) -> None:
    console.print()
    console.rule(Text(title, "bold"), align="left", style="dim")

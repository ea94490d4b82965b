"""A chat in a terminal: each message, then the decision, the ledger's changes and the reply."""

import asyncio
import re
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace

from prompt_toolkit.application import in_terminal
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from givens.cli.terminal import display, keyboard
from givens.cli.terminal.client import Conversation, Json, Reply
from givens.cli.terminal.display import plain
from givens.service.errors import RefusedError

COMMANDS = {
    "/ledger": "Show the whole ledger.",
    "/brief": "Show what a restart would send now.",
    "/restart": "Have the model start afresh from the ledger.",
    "/proceed": "Have it answer although something is missing.",
    "/new": "Begin another conversation.",
    "/help": "Show this list.",
    "/quit": "Leave. So does Ctrl-D.",
}
_FOR_THE_PROXY = ("/restart", "/proceed")
_WATCH_SECONDS = 2


async def talk(conversation: Conversation, console: Console) -> None:
    console.print(plain(f"Talking to {conversation.model} through Givens. The dashboard: {conversation.client.url}/"))
    if sys.stdin.isatty() and sys.stdout.isatty():
        console.print(Text("/help lists the commands. Ctrl-C stops a reply, and Ctrl-D leaves.\n", "dim"))
        await Chat(conversation, console, attended=True).run(keyboard.typed(list(COMMANDS)))
    else:
        await Chat(conversation, console, attended=False).run(keyboard.piped(console))


class Chat:
    def __init__(self, conversation: Conversation, console: Console, *, attended: bool) -> None:
        """With nobody attending, an error ends the chat, since the next message would make no sense."""
        self._conversation, self._console, self._attended = conversation, console, attended
        self._ledger: Json = {}
        self._node = 0

    async def run(self, messages: AsyncIterator[str]) -> None:
        while (text := await self._next(messages)) not in (None, "/quit", "/exit"):
            if not text:
                continue
            if not self._attended:
                await self._handle(text)
            else:
                try:
                    if not await keyboard.unless_interrupted(self._handle(text)):
                        self._console.print(Text("(stopped)", "dim"))
                except RefusedError as error:
                    self._console.print(plain(f"Error: {error}", "red"))
                    self._console.print(Text("The up arrow brings your message back.", "dim"))
            self._console.print()

    async def _next(self, messages: AsyncIterator[str]) -> str | None:
        watching = asyncio.create_task(self._watch())
        try:
            text = await anext(messages, None)
        finally:
            watching.cancel()
        return text and text.strip()

    async def _watch(self) -> None:
        """The analyst reads a reply after it has ended, and the dashboard can edit the ledger at any time."""
        while self._conversation.history:
            await asyncio.sleep(_WATCH_SECONDS)
            if changed := await self._changes():
                async with in_terminal():
                    self._aside(changed)
                    self._console.print()

    async def _handle(self, text: str) -> None:
        if text == "/ledger":
            self._ledger = await self._conversation.read("ledger")
            self._aside(display.whole_ledger(self._ledger))
        elif text == "/brief":
            brief = (await self._conversation.read("brief")).get("messages")
            self._aside(display.messages(brief) if brief else Text("There is no brief yet.", "dim"))
        elif text == "/new":
            self._conversation, self._ledger, self._node = replace(self._conversation), {}, 0
            self._aside(Text("A new conversation, with an empty ledger.", "dim"))
        elif text == "/help":
            self._aside(_help())
        elif re.fullmatch(r"/[a-z]+", text) and text not in _FOR_THE_PROXY:
            self._aside(plain(f"There is no command {text}. /help lists them.", "dim"))
        else:
            await self._answer(text)

    async def _answer(self, text: str) -> None:
        """Whole lines are printed for good. The line being written is redrawn, so that it wraps between words."""
        reply, line, spinner = Reply(), "", Spinner("dots", Text("reading", "dim"))
        try:
            with display.redrawing(self._console, lambda: plain(line) if line else spinner):
                async with aclosing(self._conversation.say(text, reply)) as pieces:
                    async for piece in pieces:
                        if not reply.text:
                            spinner.update(text=Text("writing", "dim"))
                            self._aside(display.decision(reply))
                            self._aside(await self._changes())
                        *finished, line = (line + piece).split("\n")
                        for whole in finished:
                            self._write(whole)
        finally:
            if line:
                self._write(line)
        self._aside(display.ending(reply))
        self._aside(await self._changes())
        with suppress(RefusedError):
            if turns := (await self._conversation.read(f"turns?after={self._node}")).get("turns"):
                self._node = turns[-1]["node"]
                self._aside(display.checks(turns[-1], self._ledger))

    async def _changes(self) -> Table | None:
        # A key that may only chat, or a database that is down, costs the ledger and not the reply.
        with suppress(RefusedError):
            before, self._ledger = self._ledger, await self._conversation.read("ledger")
            return display.changes(before, self._ledger)
        return None

    def _write(self, line: str) -> None:
        self._console.print(plain(line), soft_wrap=not self._console.is_terminal)

    def _aside(self, note: RenderableType | None) -> None:
        if note is not None:
            self._console.print(Padding(note, (0, 0, 0, 2), expand=False))


def _help() -> Table:
    table = Table.grid(padding=(0, 2))
    for name, meaning in (COMMANDS | {"Alt-Enter": "A new line. Pasted text keeps its own."}).items():
        table.add_row(Text(name, "bold"), meaning)
    return table

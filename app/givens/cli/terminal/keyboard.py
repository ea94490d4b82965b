"""Where a chat's messages come from: a line editor in a terminal, or else one line each from standard input."""

import asyncio
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.console import Console

from givens.cli.terminal.display import plain

_PROMPT = "you> "


async def typed(commands: list[str]) -> AsyncIterator[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("c-c")
    def _(event: KeyPressEvent) -> None:
        # One that was meant for a reply, and came a moment late, must not end the conversation.
        editor.placeholder = "" if event.current_buffer.text else [("italic", "Ctrl-D or /quit leaves")]
        event.current_buffer.reset()

    editor = PromptSession[str](
        [("bold", _PROMPT)],
        key_bindings=keys,
        completer=WordCompleter(commands, sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
    )
    with suppress(EOFError):
        while True:
            yield await editor.prompt_async(placeholder="")


async def piped(console: Console) -> AsyncIterator[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes | None]()

    def read() -> None:
        # A reader of its own, since Python cannot exit while a thread is blocked inside sys.stdin.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as source:
            for line in source:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        if text := line.decode("utf-8-sig", "replace").strip():
            console.print(plain(_PROMPT + text, "bold"))
            yield text


async def unless_interrupted(work: Awaitable[None]) -> bool:
    """Ctrl-C ends the work, not the program. False if it did."""
    task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
    previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        signal.signal(signal.SIGINT, previous)
    if task.cancelled():
        return False
    task.result()
    return True

"""How many of Givens's files and functions a plain turn enters, from the call to the returned reply.

    uv run python -m benchmarks.footprint [--files]

The turn is the third of a dialogue, through the proxy and through the library, on SQLite. The analyst's reading of the
reply comes after the response, and is counted apart.
"""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from unittest.mock import patch

import aiohttp

import givens
from givens.logs import configure_logging
from givens.service.background import Background
from givens.settings import load_settings
from givens.web.server import embedded_proxy
from tests.support.upstream import ANALYST, FakeUpstream

ROOT = f"{Path(givens.__file__).parent}/"
SAID = ("Let us talk about trains.", "Tell me more.", "And what else?")

entered: set[tuple[str, str]] = set()


def note(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and frame.f_code.co_filename.startswith(ROOT):
        entered.add((frame.f_code.co_filename.removeprefix(ROOT), frame.f_code.co_qualname.partition(".<")[0]))


async def measure(door: str, ask: Callable[[list[dict[str, str]]], Awaitable[str]]) -> None:
    messages: list[dict[str, str]] = []
    for text in SAID:
        messages.append({"role": "user", "content": text})
        later: list[tuple] = []
        entered.clear()
        with patch.object(Background, "start", lambda *job, later=later: later.append(job)):
            messages.append({"role": "assistant", "content": await ask(messages)})
        until_reply = set(entered)
        for _, _, job in later:
            await job
    for name, found in ((door, until_reply), ("  with the reading afterwards", set(entered))):
        print(f"{name}: {len({file for file, _ in found})} files, {len(found)} functions")
    if "--files" in sys.argv:
        print(*sorted({file for file, _ in until_reply}))


async def main(folder: str) -> None:
    async with FakeUpstream().serve() as upstream:
        settings = load_settings(upstream=upstream.url, analyst_model=ANALYST, database=f"sqlite:///{folder}/givens.db")
        async with givens.AsyncGivens(settings) as g:

            async def call(messages: list[dict[str, str]]) -> str:
                return (await g.complete(model="model", messages=messages, session="a")).choices[0].message.content

            await measure("Library", call)
        async with embedded_proxy(settings) as url, aiohttp.ClientSession(headers={"x-session-id": "b"}) as http:

            async def post(messages: list[dict[str, str]]) -> str:
                response = await http.post(f"{url}/v1/chat/completions", json={"model": "model", "messages": messages})
                return (await response.json())["choices"][0]["message"]["content"]

            # The server's own warm-up is no part of a turn.
            await asyncio.sleep(5)
            await measure("Proxy", post)


if __name__ == "__main__":
    configure_logging("error")
    threading.setprofile(note)
    sys.setprofile(note)
    with TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))

"""What a session takes in the database and over REST, at an ordinary size and at ten times that.

The server is capped at 512 MB. Prints a table of figures and targets. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import random
import re
import sqlite3
import time
from base64 import b64encode
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

import orjson

from benchmarks.gateway import servers
from benchmarks.gateway.report import Report
from benchmarks.growth import Client, assistant, capped, main, result, user, watched
from tests.support.upstream import calling

_TURNS = 20
_WORDS = re.findall(r"\b[a-z]+\b", " ".join(topics.values()))
_TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object", "required": ["page"]}}}]


def prose(size: int, seed: int = 0) -> str:
    """English words in no order, which compress less well than real text."""
    chance, sentences, length = random.Random(seed), [], 0
    while length < size:
        sentence = " ".join(chance.choices(_WORDS, k=chance.randint(8, 28))).capitalize()
        sentences.append(sentence + chance.choice((". ", ". ", ". ", ". ", ".\n\n")))
        length += len(sentences[-1])
    return "".join(sentences).strip()


def pasted(scale: int) -> tuple[list[dict], int]:
    text = prose(100_000 * scale)
    return [user(f"{text}\n\nPlan a summary of this.")], len(text)


def fenced(scale: int) -> tuple[list[dict], int]:
    text = prose(100_000 * scale)
    return [user(f"```\n{text}\n```\nPlan a summary of this.")], len(text)


def system(scale: int) -> tuple[list[dict], int]:
    text = prose(100_000 * scale)
    return [{"role": "system", "content": text}, user("Plan a summary of the manual.")], len(text)


def image(scale: int) -> tuple[list[dict], int]:
    url = "data:image/png;base64," + b64encode(random.Random(0).randbytes(750_000 * scale)).decode()
    parts = [{"type": "text", "text": "Plan a caption."}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}], len(url)


def stored(file: Path) -> int:
    """The bytes of the pages in use, indexes and half-empty pages included."""
    with closing(sqlite3.connect(file)) as connection:
        pages, free, size = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


async def sent_again(opening, report: Report, client: Client, scale: int, file: Path) -> None:
    """What the long part adds to the database, against the same turns without it. Every fifth turn restarts."""

    async def growth(session: str, messages: list[dict]) -> int:
        before, talk = stored(file), Client(client.http, client.server, session, messages[:-1])
        await talk.send(messages[-1], assistant("Done."))
        for number in range(2, _TURNS + 1):
            if number % 5 == 0:
                await client.http.post(f"{client.server.url}/api/sessions/{session}/restart", raise_for_status=True)
            await talk.send(user(f"Also mention point {number}."), assistant(f"Point {number} is in."))
        await asyncio.sleep(0.5)
        return stored(file) - before

    messages, size = opening(scale)
    short, long = await growth("short", [user("Plan a summary.")]), await growth("long", messages)
    name = f"{size // 1000:,} kB, {opening.__name__}, sent on {_TURNS} turns: stored / its size"
    report.at_most(name, (long - short) / size, 1.5, "×")
    report.note("  with all that the turns store", long / size, "×")


async def exports(report: Report, client: Client, scale: int, file: Path) -> None:
    async def fetch(path: str) -> tuple[int, float]:
        size, started = 0, time.perf_counter()
        async with client.http.get(f"{client.server.url}/api/sessions/{client.session}/{path}") as response:
            response.raise_for_status()
            while chunk := await response.content.readany():
                size += len(chunk)
        return size, time.perf_counter() - started

    steps, client.tools = 300 * scale, _TOOLS
    await client.send(user("Plan to read every page, from page 1."), calling("read", "c1", page=1))
    for number in range(1, steps + 1):
        page = result(f"c{number}", {"text": prose(5000, number), "next": number + 1})
        call = calling("read", f"c{number + 1}", page=number + 1)
        if number % scale:
            # Of the longer loop every tenth request is played, and brings the others' messages along.
            client.messages += [page, call]
        else:
            await client.send(page, call)
    conversation = len(orjson.dumps(client.messages))
    report.note(f"A loop of {steps:,} tool calls: the conversation", conversation / 1e6, "MB")
    report.at_most("  stored / the conversation", stored(file) / conversation, 1.5, "×")
    async with watched(report, client.server):
        size, seconds = await fetch("export")
        report.at_most("  `export` / the conversation", size / conversation, 2, "×")
        report.note("  its time", seconds * 1000, "ms")
        size, seconds = await fetch("turns")
        report.note("  the first page of `turns`", size / 1e6, "MB")
        report.note("  its time", seconds * 1000, "ms")
        for path in ("turns?limit=1000", "events?limit=10000", "ledger", "bill"):
            await fetch(path)


async def restarts(report: Report, client: Client, scale: int, file: Path) -> None:
    """Each brief repeats the one before, so stored whole they would grow with the square of the session's length."""
    turns, before = 100 * scale, stored(file)
    await client.send(user("Solve the sum of my expenses."), assistant("0"))
    for number in range(1, turns):
        await client.send(user(f"Also {prose(100, number).partition('.')[0]} for {number} euros."), assistant("Noted."))
    await asyncio.sleep(0.5)
    each = (stored(file) - before) / turns
    report.note(f"A problem that restarts on {turns:,} turns: stored for each", each / 1000, "kB")
    report.note("  the server's memory at its peak", client.server.peak_megabytes, "MB")


async def revised(report: Report, client: Client, scale: int, file: Path) -> None:
    """Each reply is the one before with a sentence added."""
    draft, before = prose(5000 * scale), stored(file)
    await client.send(user("Plan an essay."), assistant(draft))
    for number in range(2, _TURNS + 1):
        draft += f" Point {number} is in."
        await client.send(user(f"Also mention point {number}."), assistant(draft))
    await asyncio.sleep(0.5)
    name = f"A draft of {len(draft) // 1000:,} kB in {_TURNS} versions: stored / the conversation"
    report.at_most(name, (stored(file) - before) / len(orjson.dumps(client.messages)), 1.5, "×")


async def texts(opening, report: Report, client: Client, scale: int, file: Path) -> None:
    async with watched(report, client.server):
        await sent_again(opening, report, client, scale, file)


CASES = {"export": exports, "restarts": restarts, "revised": revised}
CASES |= {each.__name__: partial(texts, each) for each in (pasted, fenced, system, image)}


async def run(options: argparse.Namespace, stack: ExitStack) -> Report:
    folder, direct = stack.enter_context(TemporaryDirectory()), stack.enter_context(servers.upstream())
    report = Report(beside=False)
    for name in options.only:
        for scale in options.scale:
            file = Path(folder, f"{name}-{scale}.db")
            async with capped(direct, file, name) as (_, client):
                await CASES[name](report, client, scale, file)
    return report


if __name__ == "__main__":
    main("benchmarks.storage", __doc__, CASES, run)

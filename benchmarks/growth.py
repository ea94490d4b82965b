"""Inputs that grow, each at an ordinary size and at ten times that, through a server that is capped at 512 MB.

Prints a table of figures and targets. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import random
import resource
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import orjson
import uvloop

from benchmarks.gateway import servers
from benchmarks.gateway.client import Timed, connect, parsing, post, whole
from benchmarks.gateway.report import Report
from benchmarks.gateway.servers import Server
from tests.support.upstream import calling

_CAP = 512 * 10**6
_LONGEST_WAIT_MS = 100
_PLAYED = 300
"""Of a longer conversation, the start arrives whole and only so many requests are played."""
_WINDOW = 15
_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "required": [argument]}}}
    for name, argument in (("read", "page"), ("cancel", "ids"))
]


@dataclass
class Client:
    http: aiohttp.ClientSession
    server: Server
    session: str
    messages: list[dict] = field(default_factory=list)
    tools: list[dict] = field(default_factory=list)
    cpu_seconds: float = 0
    """The server's, during the last request. Unlike the time that passes, it says something on a busy machine."""

    def request(self, reply: dict) -> dict:
        body = {"model": "model", "messages": self.messages, "metadata": {"reply": orjson.dumps(reply).decode()}}
        return body | ({"tools": self.tools} if self.tools else {})

    async def send(self, said: dict, reply: dict, status: int = 200) -> Timed:
        self.messages.append(said)
        before = self.server.cpu_seconds
        timed = await post(self.http, self.server, self.request(reply), {"x-session-id": self.session}, status)
        self.cpu_seconds = self.server.cpu_seconds - before
        if status == 200 and timed.headers["x-givens-action"] == "block":
            raise SystemExit(f"A turn was blocked, so the figures would not be true: {timed.body[:300]!r}")
        self.messages.append(reply)
        return whole(timed)


def within(report: Report, name: str, client: Client, timed: Timed, target_ms: float) -> None:
    report.at_most(name, timed.seconds * 1000, target_ms, "ms")
    report.note("  in the server's CPU time", round(client.cpu_seconds * 1000), "ms")


def user(text: str) -> dict:
    return {"role": "user", "content": text}


def assistant(text: str) -> dict:
    return {"role": "assistant", "content": text}


def result(call_id: str, value: object) -> dict:
    return {"role": "tool", "tool_call_id": call_id, "content": orjson.dumps(value).decode()}


async def many_ids(report: Report, client: Client, scale: int) -> None:
    chance = random.Random(scale)
    ids = [f"ord-{number}" if number % 2 else number for number in chance.sample(range(10**7, 10**8), 2740 * scale)]
    order = {"customer": "Ann Berg", "status": "open", "total": 19.5, "note": "leave it by the door"}
    orders = [{"id": id_} | order for id_ in ids]
    client.tools, listed = _TOOLS, result("a", orders)
    await client.send(user("Plan to cancel the open orders on page 1."), calling("read", "a", page=1))
    timed = await client.send(listed, calling("cancel", "b", ids=chance.sample(ids, 500 * scale)))
    name = f"A call with {500 * scale:,} ids after a result of {len(listed['content']) // 1000:,} kB"
    within(report, name, client, timed, 100 * scale)


async def tool_loop(report: Report, client: Client, scale: int) -> None:
    def page(number: int) -> tuple[dict, dict]:
        rows = [f"Row {number}-{row}: nothing unusual was found in it." for row in range(20)]
        return result(f"c{number}", {"rows": rows, "next": number + 1}), calling(
            "read", f"c{number + 1}", page=number + 1
        )

    async def step(number: int) -> tuple[float, float]:
        seconds = (await client.send(*page(number))).seconds
        measured = number <= _WINDOW or number > steps - _WINDOW
        return seconds, seconds - (parsing(client.request({})) if measured else 0)

    client.tools, steps = _TOOLS, 300 * scale
    await client.send(user("Plan to read every page, from page 1."), calling("read", "c1", page=1))
    times = [await step(number) for number in range(1, _WINDOW + 1)]
    resumed = _WINDOW + 1 if steps <= _PLAYED else steps - 2 * _WINDOW
    client.messages += [message for number in range(_WINDOW + 1, resumed) for message in page(number)]
    times += [await step(number) for number in range(resumed, steps + 1)]
    first, last = (median(net for _, net in part) for part in (times[:_WINDOW], times[-_WINDOW:]))
    report.at_most(
        f"A loop of {steps:,} tool calls: last step / first, apart from parsing", last / first, 2 * scale, "×"
    )
    report.note("  the last step", median(seconds for seconds, _ in times[-_WINDOW:]) * 1000, "ms")
    if steps <= _PLAYED:
        report.note("  all steps", sum(seconds for seconds, _ in times), "s")


async def edit_of_equals(report: Report, client: Client, scale: int) -> None:
    exchange, count = (user("Thanks, go on."), assistant("Done.")), 300 * scale
    played = count if count <= _PLAYED else _WINDOW
    client.messages += exchange * (count - played)
    for _ in range(played):
        await client.send(*exchange)
    client.messages[0] = user("Plan something else.")
    timed = await client.send(*exchange)
    within(report, f"{count:,} equal exchanges, then an edit of the first", client, timed, 200 * scale)


async def too_many_items(report: Report, client: Client, scale: int) -> None:
    count = 51_000 * scale
    # A request holds at most 10,000 messages, so the sentences get longer too.
    exchanges, box = min(1500 * scale, 4990), "Box {} " + "is very heavy and " * (scale // 4) + "stays."
    client.messages += [user("\n".join(map(box.format, range(34)))), assistant("Noted.")] * exchanges
    timed = await client.send(user("Plan the move."), assistant("Done."), status=422)
    within(report, f"A history of {34 * exchanges:,} sentences, refused", client, timed, 1000)
    client.messages = []
    parts = [{"type": "file", "file": {"file_id": "f"}}] * count
    timed = await client.send({"role": "user", "content": parts}, assistant("Done."), status=422)
    within(report, f"  a message of {count:,} attachments, refused", client, timed, 1000)


CASES = {"ids": many_ids, "loop": tool_loop, "edit": edit_of_equals, "items": too_many_items}


@asynccontextmanager
async def watched(report: Report, server: Server) -> AsyncIterator[None]:
    """Another client, on a thread of its own, asks for `/healthz` all the while."""
    waits, busy, done = [0.0], [0.0], False

    def ask() -> None:
        while not done:
            started, before = time.perf_counter(), server.cpu_seconds
            servers.answers(server.port, "/healthz")
            waits.append(time.perf_counter() - started)
            busy.append(server.cpu_seconds - before)
            time.sleep(0.02)

    asking = asyncio.create_task(asyncio.to_thread(ask))
    try:
        yield
    finally:
        done = True
        await asking
    report.at_most("  the longest wait of another client", max(waits) * 1000, _LONGEST_WAIT_MS, "ms")
    report.note("  in the server's CPU time", round(max(busy) * 1000), "ms")
    report.at_most("  the server's memory at its peak", server.peak_megabytes, _CAP / 1e6, "MB")


async def run(options: argparse.Namespace, stack: ExitStack) -> Report:
    folder, direct = stack.enter_context(TemporaryDirectory()), stack.enter_context(servers.upstream())
    report = Report(beside=False)
    for name in options.only:
        for scale in options.scale:
            async with capped(direct, Path(folder, f"{name}-{scale}.db"), name) as (server, client):
                await asyncio.sleep(0.2)
                async with watched(report, server):
                    await CASES[name](report, client, scale)
    return report


@asynccontextmanager
async def capped(upstream: Server, database: Path, session: str) -> AsyncIterator[tuple[Server, Client]]:
    """A new server under the memory cap, which has answered one turn, and a client of it."""
    with servers.givens(upstream, f"sqlite:///{database}") as server:
        server.process.rlimit(resource.RLIMIT_DATA, (_CAP, _CAP))
        async with connect() as http:
            await Client(http, server, "warm-up").send(user("Plan a trip."), assistant("Done."))
            yield server, Client(http, server, session)


def main(
    module: str,
    description: str,
    cases: Collection[str],
    measure: Callable[[argparse.Namespace, ExitStack], Awaitable[Report]],
) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases), help="the inputs to try")
    parser.add_argument("--scale", nargs="+", type=int, default=[1, 10], help="default: 1 10")
    with ExitStack() as stack:
        missed = uvloop.run(measure(parser.parse_args(), stack)).missed
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main("benchmarks.growth", __doc__, CASES, run)

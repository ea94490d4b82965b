"""Latency, throughput, time to first token, and the time to start."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from statistics import median

import aiohttp
import psutil

from benchmarks.gateway import servers
from benchmarks.gateway.client import RELAY, Conversation, connect, percentile, post, whole
from benchmarks.gateway.report import Report
from benchmarks.gateway.servers import Server
from benchmarks.gateway.upstream import REPLY

_WARM_UP = 50
# Both proxies work on after a response has ended. That must not be billed to the next request.
_PAUSE = 0.008
_CLIENTS = 32
_MODEL_SECONDS, _ANALYST_SECONDS = 0.5, 0.3


async def latency(report: Report, direct: Server, givens: Server, litellm: Server, rounds: int) -> None:
    """One request at a time. The targets take turns, so that a noisy moment hits them alike."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    async with connect() as http:
        for number in range(_WARM_UP + rounds):
            if number % 5 == 0:
                named, unnamed, problem = Conversation(), Conversation(named=False), Conversation(problem=True)
            request = named.next_request()
            calls = {
                "direct": post(http, direct, request, {}),
                "relay": post(http, givens, request, RELAY),
                "litellm": post(http, litellm, request, {}),
                "turn": named.take_turn(http, givens),
                "unnamed": unnamed.take_turn(http, givens),
                "problem": problem.take_turn(http, givens),
            }
            for name, call in calls.items():
                times[name].append(whole(await call).seconds)
                await asyncio.sleep(_PAUSE)

    def added(name: str, rank: int) -> float:
        return percentile(times[name][_WARM_UP:], rank) - percentile(times["direct"][_WARM_UP:], rank)

    for label, rank in (("median", 50), ("p99", 99)):
        theirs = added("litellm", rank)
        report.at_most(f"Added latency of a relay, {label}", added("relay", rank), theirs / 3, "ms", theirs)
        target = theirs * (0.3 if rank == 50 else 1)
        report.at_most(f"Added latency of a whole turn, {label}", added("turn", rank), target, "ms", theirs)
        report.at_most(f"  with no session id, {label}", added("unnamed", rank), target, "ms", theirs)
        report.at_most(f"  of a problem, which waits, {label}", added("problem", rank), target, "ms", theirs)


async def throughput(report: Report, givens: Server, litellm: Server, postgres: psutil.Process, seconds: float) -> None:
    request = Conversation().next_request()
    async with connect() as http:

        async def conversation() -> int:
            talk = Conversation()
            for _ in range(5):
                whole(await talk.take_turn(http, givens))
            return 5

        async def relay(server: Server) -> int:
            await post(http, server, request, RELAY)
            return 1

        theirs, their_cost = await _rate(lambda: relay(litellm), litellm, seconds)
        ours, our_cost = await _rate(lambda: relay(givens), givens, seconds)
        before = _cpu_of_all(postgres)
        turns, turn_cost = await _rate(conversation, givens, seconds)
        database_cost = (_cpu_of_all(postgres) - before) / (turns * seconds) * 1000
    report.at_least("Relayed requests a second", ours, theirs * 3, "", theirs)
    report.note("CPU time of a relayed request", our_cost, "ms", their_cost)
    report.note("Whole turns a second", turns, "")
    report.note("CPU time of a whole turn, in Givens", turn_cost, "ms")
    report.note("CPU time of a whole turn, in Postgres", database_cost, "ms")


async def _rate(work: Callable[[], Awaitable[int]], server: Server, seconds: float) -> tuple[float, float]:
    """Requests a second, and the server's CPU milliseconds for each."""

    async def client() -> int:
        done = 0
        while time.perf_counter() < started + seconds:
            done += await work()
        return done

    await asyncio.gather(*(work() for _ in range(_CLIENTS)))
    started, cpu = time.perf_counter(), server.cpu_seconds
    done = sum(await asyncio.gather(*(client() for _ in range(_CLIENTS))))
    return done / (time.perf_counter() - started), (server.cpu_seconds - cpu) / done * 1000


def _cpu_of_all(parent: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in (parent, *parent.children()))


async def first_token(report: Report, direct: Server, database: str, key: str, samples: int) -> None:
    """An opening waits for the analyst. The later turns of a dialogue do not."""

    async def conversation(http: aiohttp.ClientSession, server: Server, turns: int) -> list[float]:
        talk, times = Conversation(), []
        for _ in range(turns):
            request = talk.next_request(model=f"model@{_MODEL_SECONDS}", stream=True)
            times.append(whole(await post(http, server, request, talk.headers)).seconds * 1000)
            talk.heard(request, REPLY["content"])
        return times

    async def measure(server: Server, turns: int = 1) -> list[list[float]]:
        async with connect() as http:
            return [await conversation(http, server, turns) for _ in range(samples)]

    def opening(times: list[list[float]]) -> float:
        return median(first for first, *_ in times)

    alone = opening(await measure(direct))
    report.note("Time to first token, direct", alone, "ms")
    with servers.givens(direct, database, key, analyst_model=f"analyst@{_ANALYST_SECONDS}") as plain:
        times = await measure(plain, turns=4)
    report.at_most("  a later turn of a dialogue", median(ms for _, *later in times for ms in later), alone + 20, "ms")
    report.note("  an opening", opening(times), "ms")


def start_up(report: Report, direct: Server, postgres: str, folder: str, litellm_seconds: float | None) -> None:
    def seconds(database: str) -> float:
        with servers.givens(direct, database) as server:
            return server.ready_after

    report.at_most("Start to ready", median(seconds(postgres) for _ in range(5)), 2, "s", litellm_seconds)
    new_files = (f"sqlite:///{folder}/new-{number}.db" for number in range(3))
    report.at_most("  on a new SQLite file, with migrations", median(map(seconds, new_files)), 2, "s")

"""What a long session and many open streams cost."""

import asyncio
import random
import time
from statistics import median

import psycopg

from benchmarks.gateway import servers
from benchmarks.gateway.client import Conversation, connect, parsing, post, whole
from benchmarks.gateway.report import Report
from benchmarks.gateway.servers import Server

_TURNS, _SAMPLES = 500, 60
_EARLY_TURNS = 10
_PAUSE = 0.02
_STREAMS, _STREAM_SECONDS = 500, 60
_STORED = """
    SELECT (SELECT sum(octet_length(events) + coalesce(octet_length(links), 0) + coalesce(octet_length(texts), 0))
            FROM commits WHERE session = pk)
         + (SELECT sum(octet_length(detail)) FROM turns WHERE session = pk)
    FROM sessions WHERE id = %s"""


async def long_session(report: Report, givens: Server, database: str, *, one_goal: bool, problem: bool) -> None:
    """Turns 471 to 530 stand for turn 500, and 1 to 10 for turn 5. They alternate, so noise hits both alike."""
    connection = await psycopg.AsyncConnection.connect(database, autocommit=True)
    async with connect() as http:

        async def turn(talk: Conversation) -> tuple[float, float]:
            """Its time in full, and apart from parsing."""
            request = talk.next_request()
            seconds = whole(await talk.take_turn(http, givens)).seconds
            await asyncio.sleep(_PAUSE)
            return seconds, seconds - parsing(request)

        long, early, late, stored = Conversation(one_goal=one_goal, problem=problem), [], [], []
        for number in range(1, _TURNS + _SAMPLES // 2 + 1):
            if number <= _TURNS - _SAMPLES // 2:
                whole(await long.take_turn(http, givens))
                await asyncio.sleep(_PAUSE / 4)
            else:
                if len(early) % _EARLY_TURNS == 0:
                    short = Conversation(one_goal=one_goal, problem=problem)
                early.append(await turn(short))
                late.append(await turn(long))
            if number % (_TURNS // 2) == 0:
                stored.append((await (await connection.execute(_STORED, [long.id])).fetchone())[0])
    await connection.close()

    (first, first_net), (last, last_net) = (map(median, zip(*times, strict=True)) for times in (early, late))
    shape = "problem" if problem else "dialogue"
    kind = f"one {shape}" if one_goal else f"a new {shape} every five turns"
    report.note(f"Turn 5, {kind}", first * 1000, "ms")
    report.note("  turn 500", last * 1000, "ms")
    report.at_most("  turn 500 / turn 5, apart from parsing", last_net / first_net, 1.5, "×")
    report.note("  stored for each turn", stored[1] / _TURNS / 1000, "kB")
    report.at_most("  stored for turns 251 to 500 / turns 1 to 250", stored[1] / stored[0] - 1, 1.1, "×")


async def soak(report: Report, direct: Server, database: str, seconds: float) -> None:
    """Each client opens a new session as soon as its stream ends."""
    # Only memory is measured, so a busy machine must not end the run.
    with servers.givens(direct, database, database_timeout=60, analyst_timeout=60) as givens:
        async with connect() as http:
            started, turns = time.monotonic(), 0

            async def client() -> None:
                nonlocal turns
                await asyncio.sleep(random.uniform(0, _STREAM_SECONDS))
                while time.monotonic() < started + seconds:
                    request = Conversation().next_request(model=f"drip@{_STREAM_SECONDS}", stream=True)
                    assert whole(await post(http, givens, request, {})).body.endswith(b"[DONE]\n\n")
                    turns += 1

            clients, sizes = asyncio.gather(*(client() for _ in range(_STREAMS))), []
            while time.monotonic() < started + seconds and not clients.done():
                await asyncio.sleep(1)
                sizes.append(givens.megabytes)
            await clients
    fifth = len(sizes) // 5
    report.at_most(f"Memory with {_STREAMS} open streams, peak over {seconds:.0f} s", max(sizes), 300, "MB")
    report.note("  turns in that time", turns, "")
    for part in range(1, 6):
        report.note(f"  after {seconds * part / 5:.0f} s", sizes[fifth * part - 1], "MB")
    report.at_most("  growth over the second half", (sizes[-1] / sizes[len(sizes) // 2] - 1) * 100, 2, "%")

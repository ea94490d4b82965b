"""Two replicas under load. One is killed and replaced, then Postgres crashes and comes back."""

import asyncio
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

import aiohttp

from benchmarks.gateway import servers
from benchmarks.gateway.client import Conversation, connect
from benchmarks.gateway.servers import Server
from tests.support.databases import Postgres

_TURNS = 12


@dataclass
class Outcome:
    turns: list[tuple[str, str]] = field(default_factory=list)
    """The session and the text of each turn that was answered without the degraded mark."""
    edits: list[tuple[str, str]] = field(default_factory=list)
    degraded: int = 0
    failed: int = 0
    wrong: list[str] = field(default_factory=list)


async def survive(direct: Server, postgres: Postgres, clients: int, seconds: float) -> Outcome:
    """`seconds` of load pass between one fault and the next."""
    database, outcome, talks = await postgres.new_database(), Outcome(), []
    with ExitStack() as stack:

        async def start() -> Server:
            return await asyncio.to_thread(stack.enter_context, servers.givens(direct, database))

        replicas, over = await asyncio.gather(start(), start()), asyncio.Event()
        async with connect() as http:

            async def client(chance: random.Random) -> None:
                talks.append(talk := Conversation(one_goal=True))
                while not over.is_set():
                    if len(talk.messages) == 2 * _TURNS:
                        talks.append(talk := Conversation(one_goal=True))
                    try:
                        await _step(http, talk, [chance.choice(replicas) for _ in range(2)], outcome)
                    except aiohttp.ClientError:
                        outcome.failed += 1
                    await asyncio.sleep(0.02)

            load = asyncio.gather(*(client(random.Random(seed)) for seed in range(clients)))
            await asyncio.sleep(seconds)
            replicas[0].process.kill()
            replicas[0] = await start()
            await asyncio.sleep(seconds)
            await asyncio.to_thread(postgres.stop)
            await asyncio.sleep(seconds / 2)
            await asyncio.to_thread(postgres.start, True)
            await asyncio.sleep(seconds)
            over.set()
            await load
            for talk in talks:
                await _audit(http, replicas[1], talk, outcome)
    return outcome


async def _step(http: aiohttp.ClientSession, talk: Conversation, replicas: list[Server], outcome: Outcome) -> None:
    """A turn on one replica, then an edit on another. A turn that fails is sent again, as an SDK would."""
    if "x-givens-degraded" in (await talk.take_turn(http, replicas[0])).headers:
        outcome.degraded += 1
    else:
        outcome.turns.append((talk.id, talk.messages[-2]["content"]))
    item = {"status": "confirmed", "text": f"Edit {len(talk.messages)}"}
    async with http.post(f"{replicas[1].url}/api/sessions/{talk.id}/items", json=item, raise_for_status=True):
        outcome.edits.append((talk.id, item["text"]))


async def _audit(http: aiohttp.ClientSession, replica: Server, talk: Conversation, outcome: Outcome) -> None:
    """After one more turn, the session must also have caught up on the turns that were degraded."""
    await talk.take_turn(http, replica)

    async def get(part: str) -> dict:
        async with http.get(f"{replica.url}/api/sessions/{talk.id}/{part}", raise_for_status=True) as response:
            return await response.json()

    items = Counter(item["text"] for item in (await get("ledger"))["confirmed"])
    said = [message["content"] for message in talk.messages[::2]]
    edits = [text for session, text in outcome.edits if session == talk.id]
    outcome.wrong += [f"{talk.id}: {items[text]} items for {text!r}" for text in said + edits if items[text] != 1]

    records = (await get("turns"))["turns"]
    answered = Counter(record["received"][-1]["content"] for record in records if record["outcome"] == "complete")
    clean = (text for session, text in outcome.turns if session == talk.id)
    outcome.wrong += [f"{talk.id}: {answered[text]} turns for {text!r}" for text in clean if answered[text] != 1]

"""The user's side: conversations of five turns a goal, and timed requests."""

import secrets
import time
from dataclasses import dataclass, field
from statistics import quantiles

import aiohttp
import orjson

from benchmarks.gateway.servers import Server
from givens.core.text.jsontext import loads
from givens.formats.openai_chat.format import ChatFormat
from givens.web.security.limits import nests_deeper

RELAY = {"x-givens-mode": "off"}
_DIALOGUE = (
    "Plan a trip of {n} days to the coast for two adults, with a list of what it will cost.",
    "Also keep the whole trip under {n}00 euros, including the train.",
    "Thanks for that, number {n} looks about right to me.",
    "Sorry, forget that limit, since we have saved {n}000 euros.",
    "Thanks again, I will show version {n} to my partner tonight.",
)
_PROBLEM = (
    "Solve for the cost of a trip of {n} days to the coast for two adults, in euros.",
    *["Also a ticket for stage {n} costs {n}0 euros for each adult."] * 4,
)


@dataclass
class Timed:
    seconds: float
    """To the end of the response, or to the first bytes of a stream."""
    headers: dict[str, str]
    body: bytes


async def post(
    http: aiohttp.ClientSession, server: Server, body: dict, headers: dict[str, str], status: int = 200
) -> Timed:
    """Raises ClientError unless the answer has that status."""
    data = orjson.dumps(body)
    headers = headers | {"authorization": f"Bearer {server.key}", "content-type": "application/json"}
    started = time.perf_counter()
    async with http.post(f"{server.url}/v1/chat/completions", data=data, headers=headers) as response:
        first = await response.content.readany() if body.get("stream") else await response.read()
        seconds = time.perf_counter() - started
        whole = first + await response.content.read()
    if response.status != status:
        raise aiohttp.ClientError(f"{server.url} answered {response.status}: {whole[:300]!r}")
    return Timed(seconds, {name.lower(): value for name, value in response.headers.items()}, whole)


@dataclass
class Conversation:
    """Every fifth turn sets a goal. In a dialogue a condition follows, and is withdrawn."""

    named: bool = True
    one_goal: bool = False
    """Every turn after the first adds a condition, so the goal grows without end."""
    problem: bool = False
    """Its goals are problems: each turn waits for the analyst, and each later one adds a condition and restarts."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    messages: list[dict] = field(default_factory=list)

    @property
    def headers(self) -> dict[str, str]:
        return {"x-session-id": self.id} if self.named else {}

    def next_request(self, **options: object) -> dict:
        number = len(self.messages) // 2
        turns = _PROBLEM if self.problem else _DIALOGUE
        text = turns[min(number, 1) if self.one_goal else number % len(turns)].format(n=number + 1)
        said = {"role": "user", "content": text if number else f"{text[:-1]} ({self.id})."}
        return {"model": "model", "messages": [*self.messages, said]} | options

    def heard(self, request: dict, text: str) -> None:
        self.messages = [*request["messages"], {"role": "assistant", "content": text}]

    async def take_turn(self, http: aiohttp.ClientSession, server: Server) -> Timed:
        request = self.next_request()
        timed = await post(http, server, request, self.headers)
        self.heard(request, orjson.loads(timed.body)["choices"][0]["message"]["content"])
        return timed


def whole(timed: Timed) -> Timed:
    """A degraded turn skips work, and would flatter the figures."""
    if cause := timed.headers.get("x-givens-degraded"):
        raise SystemExit(f"A turn was degraded ({cause}), so the figures would not be true.")
    return timed


def parsing(request: dict) -> float:
    """The seconds from a request's bytes to its checked messages. Hashing them is not counted as parsing."""
    raw, times = orjson.dumps(request), []
    for _ in range(3):
        started = time.perf_counter()
        nests_deeper(raw, 100)
        ChatFormat().parse(loads(raw))
        times.append(time.perf_counter() - started)
    return min(times)


def percentile(seconds: list[float], rank: int) -> float:
    """In milliseconds."""
    return quantiles(seconds, n=100, method="inclusive")[rank - 1] * 1000


def connect() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=120))

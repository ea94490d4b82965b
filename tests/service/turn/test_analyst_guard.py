"""A failing analyst is left alone for a while."""

import asyncio

import pytest
from aiohttp import web

from givens.service.errors import AnalystError
from givens.service.ports import Call
from givens.service.turn.analyst_guard import AnalystLimits, GuardedAnalyst, ask


class Bench:
    def __init__(self, **limits):
        self.now, self.calls, self.behaviour = 0, 0, "unavailable"
        self.guarded = GuardedAnalyst(self, AnalystLimits(**{"failures": 3} | limits), lambda: self.now)

    async def read_turn(self, *_):
        self.calls += 1
        if isinstance(self.behaviour, int):
            self.now += self.behaviour
            await asyncio.Event().wait()
        if self.behaviour != "well":
            raise AnalystError(self.behaviour)

    async def reached(self, times=10, key="one", seconds=0.001):
        """How many of that many turns got through to the analyst."""
        before = self.calls
        for _ in range(times):
            await ask(self.guarded.read_turn(None, call := Call("chat", "model", key)), seconds, call)
        return self.calls - before


async def test_it_opens_probes_after_growing_pauses_and_closes_on_success():
    bench = Bench()
    reached = []
    for bench.now in (0, 0.9, 1, 2.9, 3):
        reached.append(await bench.reached())
    assert reached == [3, 0, 1, 0, 1]

    bench.now, bench.behaviour = 7, "well"
    assert await bench.reached() == 10


async def test_one_callers_wrong_key_does_not_cut_off_another():
    bench = Bench()
    assert [await bench.reached(key=key) for key in ("one", "two", "one")] == [3, 3, 0]


@pytest.mark.parametrize(
    ("behaviour", "failures", "reached"),
    [("invalid", 3, 10), (0, 3, 10), (20, 3, 3), ("unavailable", 0, 10)],
    ids=["nonsense", "the client hung up", "too slow", "switched off"],
)
async def test_only_an_analyst_that_is_down_or_slow_counts(behaviour, failures, reached):
    bench = Bench(failures=failures)
    bench.behaviour = behaviour
    assert await bench.reached() == reached
    assert bench.guarded.in_flight == 0


async def test_only_one_probe_is_out_at_a_time():
    bench = Bench()
    await bench.reached()
    bench.now, bench.behaviour, bench.calls = 1, 0, 0
    await asyncio.gather(*(bench.reached(1, seconds=0.05) for _ in range(5)))
    assert bench.calls == 1


async def test_turns_are_answered_and_kept_while_the_breaker_is_open(start_proxy, upstream, monkeypatch):
    async def down(*_):
        return web.Response(status=503)

    monkeypatch.setattr("givens.service.turn.analyst_guard._FIRST_PAUSE", 600)
    chat, said = (await start_proxy(analyst_failures=2)).conversation(), ["One.", "Two.", "Three.", "Four."]
    assert [(await chat.say(text, down)).degraded for text in said] == ["analyst_unavailable"] * 4
    assert len(upstream.turn_readings) == 2, "the last two turns did not ask"
    assert await chat.texts() == said

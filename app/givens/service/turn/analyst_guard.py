"""Protect turns from an analyst that is failing or overloaded: they go on unread at once, instead of waiting for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from cachetools import LRUCache

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.core.gate.tool_calls import CallProposal
from givens.service.errors import AnalystError, RefusedError
from givens.service.log import log
from givens.service.ports import Analyst, Call

R = TypeVar("R")
T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


@dataclass(frozen=True, slots=True)
class AnalystLimits:
    in_flight: int = 500
    failures: int = 5
    """In a row, before the breaker opens. 0 for never."""
    slow: float = 5
    """A call that is given up after this many seconds has failed. Before that, the client merely hung up."""


@dataclass(slots=True)
class _Trouble:
    pause: float
    failures: int = 0
    retry_at: float = 0
    probing: bool = False


class GuardedAnalyst:
    def __init__(self, analyst: Analyst, limits: AnalystLimits, clock: Callable[[], float] = time.monotonic) -> None:
        self._analyst, self._limits, self._clock = analyst, limits, clock
        # By model and provider key, so that one caller's wrong key or name does not cut off the others.
        # And by pass, since a quick one that succeeds says nothing about a slow one that keeps timing out.
        self._troubles: LRUCache[int, _Trouble] = LRUCache(10_000)
        self.in_flight = 0

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        return await self._ask(self._analyst.read_turn, reading, call)

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return await self._ask(self._analyst.read_reply, reading, call)

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return await self._ask(self._analyst.read_calls, reading, call)

    async def _ask(self, method: Callable[[R, Call], Awaitable[T]], reading: R, call: Call) -> T:
        if self.in_flight >= self._limits.in_flight:
            raise AnalystError("busy", "too many calls in flight")
        circuit, started = hash((call.model, call.provider_key, type(reading))), self._clock()
        probe = self._admit(circuit)
        self.in_flight += 1
        try:
            answer = await method(reading, call)
        except AnalystError as error:
            call.failure = str(error)
            # Nonsense depends on the text that was read, and comes from an analyst that is up.
            self._note(circuit, failed=error.cause != "invalid", probed=probe is not None)
            raise
        except asyncio.CancelledError:
            if self._clock() - started >= self._limits.slow:
                self._note(circuit, failed=True, probed=probe is not None)
            raise
        finally:
            self.in_flight -= 1
            if probe:
                probe.probing = False
        self._note(circuit, failed=False, probed=probe is not None)
        return answer

    def _admit(self, circuit: int) -> _Trouble | None:
        """While the breaker is open, one call at a time is let through after each pause, as a probe."""
        trouble = self._troubles.get(circuit)
        if trouble is None or trouble.failures < self._limits.failures:
            return None
        if trouble.probing or self._clock() < trouble.retry_at:
            raise AnalystError("unavailable", "the breaker is open")
        trouble.probing = True
        return trouble

    def _note(self, circuit: int, *, failed: bool, probed: bool) -> None:
        if not (failed and self._limits.failures):
            self._troubles.pop(circuit, None)
            return
        trouble = self._troubles.setdefault(circuit, _Trouble(_FIRST_PAUSE))
        trouble.failures += 1
        if probed:
            trouble.pause = min(trouble.pause * 2, _LONGEST_PAUSE)
        if probed or trouble.failures == self._limits.failures:
            trouble.retry_at = self._clock() + trouble.pause
            log.warning("analyst_breaker_open", seconds=trouble.pause)


async def ask(question: Awaitable[T], seconds: float, call: Call) -> T | AnalystError:
    """Whatever the analyst raises, and however long it takes, the request goes on."""
    try:
        async with asyncio.timeout(seconds):
            return await question
    except TimeoutError:
        error = AnalystError("timeout", f"no answer in {seconds:.3g} s")
    except AnalystError as raised:
        error = raised
    except RefusedError as raised:
        if raised.code == "analyst_busy":
            raise
        error = AnalystError("unavailable", raised.code)
    except Exception as raised:
        error = AnalystError("invalid", type(raised).__name__)
    call.failure = str(error)
    log.warning("analyst_failed", cause=error.cause, detail=str(error))
    return error

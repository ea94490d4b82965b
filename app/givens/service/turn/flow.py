"""Pass a stream on as its text becomes safe, and keep the client's connection alive while something is held."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from givens.core.checks.watch import Watch
from givens.service.errors import RefusedError
from givens.service.turn.model import KEEP_ALIVE_SECONDS, Stream
from givens.service.turn.plan import Reply

HOLD_SECONDS = 4
"""Text that has neither passed nor failed by then flows, and is checked afterwards."""


class Flow:
    def __init__(self, stream: Stream, watch: Watch | None = None) -> None:
        self.stream, self._watch = stream, watch
        self.has_failed = False
        """It has failed a check before its end, and the rest waits for a second try."""
        self._exhausted = False
        self._reading: asyncio.Task[None] | None = None
        self._spoke = time.monotonic()
        self._held_since: float | None = None

    @property
    def is_watched(self) -> bool:
        return self._watch is not None

    async def run(self, fails_already: Callable[[Reply], Awaitable[bool]]) -> AsyncGenerator[bytes, None]:
        """What may go out, until the stream ends or has failed. Raises RefusedError if it breaks off."""
        while not (self._exhausted or self.has_failed):
            if self._reading is None and not self.stream.holding:
                await self._read()
            else:
                reading = self._reading = self._reading or asyncio.create_task(self._read())
                if (await asyncio.wait([reading], timeout=self._silence_left() if self.stream.holding else None))[0]:
                    self._reading = None
                    reading.result()
            await self._mind_the_time(fails_already)
            overdue = self.stream.holding and not (self._exhausted or self._silence_left())
            if events := self._release() or (self.stream.keep_alive() if overdue else b""):
                yield events
                self._spoke = time.monotonic()

    async def drain(self) -> None:
        if self._reading:
            await self._reading
        while not self._exhausted:
            await self._read()

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)
        await self.stream.close()

    async def _read(self) -> None:
        try:
            text = await self.stream.read()
        except RefusedError:
            # A connection that breaks after the last event has lost nothing.
            if not (self.stream.ended or self.stream.holding):
                raise
            text = None
        self._exhausted = text is None
        if text and self._watch:
            self._held_since = self._held_since or time.monotonic()
            self._watch.feed(text)

    def _release(self) -> bytes:
        if self._watch is None:
            return self.stream.release()
        # With the whole reply at hand, a second try can start afresh.
        events = self.stream.release(0 if self.stream.ended or self._exhausted else self._watch.safe)
        if events and self._held_since:
            self._held_since = time.monotonic()
        return events

    async def _mind_the_time(self, fails_already: Callable[[Reply], Awaitable[bool]]) -> None:
        if self._held_since is None or self.stream.ended or self._exhausted or self.has_failed:
            return
        if time.monotonic() - self._held_since > HOLD_SECONDS:
            self.has_failed = await fails_already(self.stream.reply)
            self._watch, self._held_since = self._watch if self.has_failed else None, None

    def _silence_left(self) -> float:
        return max(0, self._spoke + KEEP_ALIVE_SECONDS - time.monotonic())


async def kept_alive(stream: Stream, work: "asyncio.Task[Any]") -> AsyncGenerator[bytes, None]:
    while not (await asyncio.wait([work], timeout=KEEP_ALIVE_SECONDS))[0]:
        yield stream.keep_alive()

"""The library's work runs in tasks of its own.

An event loop that ends cancels its tasks first, and then closes all generators at once, whatever their nesting. So only
what a task holds is closed in order. A task also keeps the log's context apart from the program's.
"""

import asyncio
import weakref
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress

from givens.bootstrap import Services, migrate, open_services
from givens.llm.local import local_upstream
from givens.service.errors import RefusedError
from givens.service.ports import Analyst
from givens.service.turn.output import Output
from givens.service.upstream import Upstream
from givens.settings import Settings


def closed() -> RuntimeError:
    return RuntimeError("This Givens is closed.")


class RunningTurn:
    """It is cancelled once nothing refers to it. `timeout` is the longest wait for any one output."""

    def __init__(self, outputs: AsyncGenerator[Output, None], timeout: float | None) -> None:
        queue = self._queue = asyncio.Queue[Output | None]()
        self._timeout, self._stopped = timeout, False
        self.task = asyncio.create_task(_fill(queue, outputs))
        self.task.add_done_callback(lambda _: queue.put_nowait(None))
        weakref.finalize(self, _cancel_from_any_thread, self.task).atexit = False

    async def next(self) -> Output | None:
        """None at its end."""
        if self._stopped:
            return None
        try:
            async with asyncio.timeout(self._timeout):
                output = await self._queue.get()
        except TimeoutError:
            await self.stop()
            raise RefusedError(504, "timeout", f"No reply came within {self._timeout:g} seconds.", "timeout") from None
        except asyncio.CancelledError:
            await self.stop()
            raise
        if output is None and not self._stopped:
            self._stopped = True
            if error := closed() if self.task.cancelled() else self.task.exception():
                raise error
        return output

    async def stop(self) -> None:
        """The turn is stored as far as it got."""
        self._stopped = True
        await _stop(self.task)


class RunningServices:
    """Open until they are stopped, or their event loop ends."""

    def __init__(self, settings: Settings, analyst: Analyst | None, transport: Upstream | None) -> None:
        self._ready = asyncio.get_running_loop().create_future()
        self._turns: set[asyncio.Task[None]] = set()
        self.task = asyncio.create_task(self._hold(settings, analyst, transport))

    async def opened(self) -> Services:
        if not self._ready.done():
            await asyncio.wait([self._ready, self.task], return_when=asyncio.FIRST_COMPLETED)
        if self.task.done():
            raise (None if self.task.cancelled() else self.task.exception()) or closed()
        services: Services = self._ready.result()
        return services

    def start(self, outputs: AsyncGenerator[Output, None], timeout: float | None) -> RunningTurn:
        turn = RunningTurn(outputs, timeout)
        self._turns.add(turn.task)
        turn.task.add_done_callback(self._turns.discard)
        return turn

    async def stop(self) -> None:
        await _stop(self.task)

    async def _hold(self, settings: Settings, analyst: Analyst | None, transport: Upstream | None) -> None:
        async with AsyncExitStack() as stack:
            if settings.local:
                url = await asyncio.to_thread(stack.enter_context, local_upstream(settings.local_model))
                settings = settings.model_copy(update={"upstream": url})
            await migrate(settings)
            self._ready.set_result(await stack.enter_async_context(open_services(settings, analyst, transport)))
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            await asyncio.gather(*map(_stop, self._turns))


async def _fill(queue: asyncio.Queue[Output | None], outputs: AsyncGenerator[Output, None]) -> None:
    async with aclosing(outputs):
        async for output in outputs:
            queue.put_nowait(output)


async def _stop(task: asyncio.Task[None]) -> None:
    """A second cancellation would cut its cleaning up short."""
    if not task.done():
        _cancel(task)
        await asyncio.wait([task])


def _cancel(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()


def _cancel_from_any_thread(task: asyncio.Task[None]) -> None:
    if not (task.done() or task.get_loop().is_closed()):
        task.get_loop().call_soon_threadsafe(_cancel, task)

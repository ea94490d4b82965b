"""Work that must not hold up a request: long computations, and what goes on after the response has ended."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from givens.service.errors import RefusedError, StoreError
from givens.service.log import log

_ROUNDS_TO_RESPOND = 4

T = TypeVar("T")


@asynccontextmanager
async def running(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` for no longer than the block lasts."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        # A driver can swallow a cancellation that arrives in the middle of a query.
        while task.cancel():
            await asyncio.wait([task], timeout=0.1)


class Background:
    """Runs each session's jobs in the order in which they were started."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[int, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, session: int, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(self._run(self._latest.get(session), job))
        self._tasks.add(task)
        self._latest[session] = task

        def forget(_: object) -> None:
            job.close()
            self._tasks.discard(task)
            if self._latest.get(session) is task:
                del self._latest[session]

        task.add_done_callback(forget)

    async def wait_for(self, session: int, seconds: float) -> bool:
        """Whether there was a job to wait for."""
        if task := self._latest.get(session):
            await asyncio.wait([task], timeout=seconds)
        return task is not None

    async def drain(self, seconds: float) -> None:
        """Wait, then cancel what is left. The next turn makes up for it."""
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _run(self, earlier: asyncio.Task[None] | None, job: Coroutine[Any, Any, None]) -> None:
        if earlier:
            await asyncio.wait([earlier])
        # A job starts as its response is about to end, which takes a few rounds of the loop and must come first.
        for _ in range(_ROUNDS_TO_RESPOND):
            await asyncio.sleep(0)
        try:
            await job
        except (StoreError, RefusedError) as error:
            log.warning("background_job_dropped", detail=str(error))
        except Exception:
            log.exception("background_job_failed")


async def run(work: Callable[[], T], *, heavy: bool) -> T:
    """Handing over to a thread costs more than most work does. Heavy work must change nothing that is shared."""
    return await asyncio.to_thread(work) if heavy else work()

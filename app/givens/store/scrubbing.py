"""Remove erased text from SQLite's files. SQLite zeroes what is deleted, but its write-ahead log keeps the old pages.

The log can be emptied only when no reader needs those pages any more, so this keeps trying until then.
"""

import asyncio
import sqlite3
from contextlib import AbstractAsyncContextManager, closing, suppress
from pathlib import Path
from typing import Any

from givens.service.log import log

# Writers wait while an attempt does, so each is short.
_ATTEMPT_SECONDS, _PAUSE_SECONDS = 0.02, 0.1


class Scrubber:
    def __init__(self, path: Path, write_lock: AbstractAsyncContextManager[Any]) -> None:
        self._path, self._write_lock = path, write_lock
        self._task: asyncio.Task[None] | None = None

    async def scrub(self, seconds: float) -> None:
        """Returns when the log is empty. After `seconds` it returns anyway, and the work goes on."""
        _, pending = await asyncio.wait([self._start()], timeout=seconds)
        if pending:
            log.warning("scrub_delayed", detail="Erased text leaves the database's files when a long read ends.")

    def resume(self) -> None:
        """A process that stopped may have left an erasure unfinished."""
        with suppress(OSError):
            if Path(f"{self._path}-wal").stat().st_size:
                self._start()

    async def close(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])
            await asyncio.to_thread(self._empty_log)

    def _start(self) -> asyncio.Task[None]:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_trying())
        return self._task

    async def _keep_trying(self) -> None:
        while True:
            # Under the lock, so that no erasure can come between an attempt that succeeds and the end of this task.
            async with self._write_lock:
                if await asyncio.to_thread(self._empty_log):
                    return
            await asyncio.sleep(_PAUSE_SECONDS)

    def _empty_log(self) -> bool:
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, _ATTEMPT_SECONDS, uri=True)) as connection:
                busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        except sqlite3.Error:
            return False
        return not busy

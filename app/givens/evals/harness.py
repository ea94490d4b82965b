"""What `givens eval` and `givens replay` play on: the library, a scratch database, and a cache of model calls."""

import asyncio
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from givens.bootstrap import build_analyst, migrate
from givens.evals.cache import Cache
from givens.evals.calls import CachedUpstream
from givens.library.client import AsyncGivens
from givens.llm.completions import Completions
from givens.llm.local import local_upstream
from givens.llm.relay import Relay
from givens.logs import configure_logging
from givens.service.ports import Analyst
from givens.service.upstream import Upstream
from givens.settings import Settings

Job: TypeAlias = Callable[[], Awaitable[None]]

WAIT_SECONDS = 86_400
"""Nobody is waiting for a turn, and calls can queue for long, so only the limit on each model call applies."""
_LINES_OF_PROGRESS = 20
_UNLIMITED = {
    "mode": "enforce", "enforce_share": 1, "retries": 0, "local": False, "retention_days": None, "webhooks": {},
    "analyst_timeout": WAIT_SECONDS, "database_timeout": WAIT_SECONDS, "analyst_failures": 0,
    "max_analyst_calls": sys.maxsize, "analyst_budget_tokens": None, "analyst_budget_usd": None,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Harness:
    settings: Settings
    calls: CachedUpstream
    analyst: Analyst

    @asynccontextmanager
    async def givens(
        self, policy: Mapping[str, object] | None = None, transport: Upstream | None = None
    ) -> AsyncIterator[AsyncGivens]:
        """One for each conversation, on a database of its own, so that none waits for another. `policy` has changes."""
        with TemporaryDirectory(prefix="givens-") as folder:
            copy = shutil.copy(self.settings.database.removeprefix("sqlite:///"), folder)
            own = {"policy": self.settings.policy.model_copy(update=policy), "database": f"sqlite:///{copy}"}
            settings = self.settings.model_copy(update=own)
            async with AsyncGivens(settings, analyst=self.analyst, transport=transport or self.calls) as givens:
                yield givens


@asynccontextmanager
async def open_harness(
    settings: Settings, cache: Path, retries: int, analyst: Analyst | None = None
) -> AsyncIterator[Harness]:
    """Models are reached as `serve` reaches them, behind the cache, which also does the retrying."""
    configure_logging("error")
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="givens-"))
        changes = _UNLIMITED | {"database": f"sqlite:///{folder}/givens.db"}
        if settings.local:
            changes["upstream"] = stack.enter_context(local_upstream(settings.local_model))
        settings = settings.model_copy(update=changes)
        await migrate(settings)
        relay = Relay(settings)
        stack.push_async_callback(relay.close)
        calls = CachedUpstream(relay, Cache(cache), retries)
        stack.push_async_callback(calls.close)
        yield Harness(settings, calls, analyst or build_analyst(settings, Completions(calls)))


async def work(title: str, jobs: Sequence[Job], concurrency: int, console: Console) -> None:
    waiting, done = iter(jobs), 0

    async def worker() -> None:
        nonlocal done
        for job in waiting:
            await job()
            done += 1
            progress.advance(bar)
            if not console.is_terminal and (done == len(jobs) or not done % (len(jobs) // _LINES_OF_PROGRESS + 1)):
                console.print(f"{title}: {done:,} of {len(jobs):,}")
            # A job that is answered from the cache never waits, and Ctrl-C needs a turn too.
            await asyncio.sleep(0)

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not (console.is_terminal and jobs)) as progress:
        bar = progress.add_task(title, total=len(jobs))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in jobs[:concurrency]:
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

"""Play the planned conversations, several at a time, and save each as it ends."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack

import aiohttp
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from givens.evals.cache import Cache
from givens.evals.errors import EvalError
from givens.evals.log import Conversation, Log
from givens.evals.meter import Meter
from givens.evals.options import Options, StartProxy
from givens.evals.settings import Setting
from givens.evals.simulation import Player

# With this many failures and no success, the address, the key or the model's name is wrong.
_HOPELESS = 10


async def run(
    options: Options,
    planned: Sequence[Conversation],
    upstream: str,
    key: str | None,
    start_proxy: StartProxy | None,
    console: Console,
) -> None:
    log = Log(options.out)
    async with AsyncExitStack() as stack:
        outward = await stack.enter_async_context(_client(options.timeout, trust_env=True))
        # The meter's timeout bounds every call that these requests can wait for.
        inward = await stack.enter_async_context(_client(None, trust_env=False))
        meter = Meter(outward, upstream, key, Cache(options.cache or options.out / "cache"), retries=options.retries)
        meter_url = await stack.enter_async_context(meter.serve())

        proxy_urls = {}
        for setting in dict.fromkeys(new.setting for new in planned if new.setting.proxied):
            if start_proxy is None:
                raise EvalError(f"The setting {setting} needs a proxy.")
            scripts = [new.script for new in planned if new.setting is setting] if setting is Setting.ORACLE else None
            url = await stack.enter_async_context(start_proxy(meter_url, scripts, setting.policy_changes))
            proxy_urls[setting] = url.rstrip("/")

        # Only now, so that a proxy that fails to start costs no saved results.
        for setting in options.redo:
            log.forget(setting)
        await _play_all(Player(inward, meter, meter_url, proxy_urls), planned, log, options.concurrency, console)


def _client(timeout: float | None, *, trust_env: bool) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=timeout), trust_env=trust_env
    )


async def _play_all(
    player: Player, planned: Sequence[Conversation], log: Log, concurrency: int, console: Console
) -> None:
    waiting = iter(planned)
    errors: list[str] = []
    finished = 0

    def hopeless() -> bool:
        return len(errors) == finished >= _HOPELESS

    async def work() -> None:
        nonlocal finished
        while not hopeless() and (new := next(waiting, None)):
            played = await player.play(new)
            log.write(played)
            finished += 1
            progress.advance(bars[played.setting])
            if played.error:
                errors.append(played.error)
            if played.error or not console.is_terminal:
                outcome = f"failed: {played.error}" if played.error else "done"
                line = f"{finished}/{len(planned)} {played.setting} {played.task.id} {outcome}"
                console.print(line, markup=False, highlight=False, soft_wrap=True)

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2) as progress:
        totals = Counter(new.setting for new in planned)
        bars = {setting: progress.add_task(setting, total=total) for setting, total in totals.items()}
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(concurrency, len(planned))):
                    group.create_task(work())
        except* OSError as failures:
            raise EvalError(f"Cannot save a conversation: {failures.exceptions[0]}.") from failures
    if hopeless() and finished < len(planned):
        console.print(f"Stopped, because the first {finished} conversations all failed.")

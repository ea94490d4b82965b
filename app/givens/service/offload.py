"""Keep long computations off the event loop, where they would hold up every other client."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def run(work: Callable[[], T], *, heavy: bool) -> T:
    """Handing over to a thread costs more than most work does. Heavy work must change nothing that is shared."""
    return await asyncio.to_thread(work) if heavy else work()

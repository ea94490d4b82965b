"""One request as the engine sees it."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Job:
    prompt: list[int]
    max_tokens: int
    temperature: float = 0
    top_p: float = 1
    seed: int | None = None
    schema: dict[str, Any] | None = None
    # When not 0, the job generates one token and fills `ranking` with at least this many of the likeliest.
    rank: int = 0

    ranking: list[tuple[int, float]] = field(default_factory=list)
    started: bool = False
    cancelled: bool = False
    _output: asyncio.Queue[int | Exception | None] = field(default_factory=asyncio.Queue)

    @property
    def is_short(self) -> bool:
        return self.max_tokens == 1

    def emit(self, token: int) -> None:
        self.started = True
        self._output.put_nowait(token)

    def finish(self, error: Exception | None = None) -> None:
        self._output.put_nowait(error)

    async def tokens(self) -> AsyncIterator[int]:
        while (item := await self._output.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item

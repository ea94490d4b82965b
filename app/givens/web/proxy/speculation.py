"""Start the likely answer while the analyst reads. It is used only if the decision leads to the very same request."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Self

from givens.service.turn.plan import Plan
from givens.service.upstream import Incoming, Outgoing, Upstream

# With these a provider may run tools or keep state of its own, which cancelling the call would not undo.
_EFFECTS = ("tools", "mcp_servers", "conversation", "background", "prompt")


class Speculation:
    """Stands in for the upstream during one request."""

    def __init__(self, upstream: Upstream, body: Mapping[str, Any], outgoing_for: Callable[[Plan], Outgoing]) -> None:
        self._upstream, self._body, self._outgoing_for = upstream, body, outgoing_for
        self._guess: tuple[Outgoing, asyncio.Task[Incoming]] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._drop()

    def start(self, likely: Plan) -> None:
        if self._guess is None and not any(map(self._body.get, _EFFECTS)):
            outgoing = self._outgoing_for(likely)
            self._guess = outgoing, asyncio.create_task(self._upstream.send(outgoing))

    async def send(self, outgoing: Outgoing) -> Incoming:
        if self._guess and _same(self._guess[0], outgoing):
            incoming = await self._guess[1]
            self._guess = None
            return incoming
        await self._drop()
        return await self._upstream.send(outgoing)

    async def _drop(self) -> None:
        if self._guess:
            (_, sending), self._guess = self._guess, None
            sending.cancel()
            [outcome] = await asyncio.gather(sending, return_exceptions=True)
            if not isinstance(outcome, BaseException):
                await outcome.close()


def _same(one: Outgoing, other: Outgoing) -> bool:
    return (one.path, one.model, one.body) == (other.path, other.model, other.body)

"""Find out which wire formats a server speaks."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from cachetools import TTLCache

from givens.formats.registry import FORMATS
from givens.llm.targets import Target
from givens.service.upstream import Incoming, Outgoing

ABSENT = frozenset({404, 405, 501})
_REMEMBERED_SECONDS = 600


class FormatProbe:
    def __init__(self, post: Callable[[Target, Outgoing], Awaitable[Incoming]]) -> None:
        self._post = post
        self._found: TTLCache[tuple[str | None, str], bool] = TTLCache(1000, _REMEMBERED_SECONDS)

    def known(self, target: Target, route: str) -> bool | None:
        if target.formats is not None:
            return FORMATS[route].name in target.formats
        return self._found.get((target.url, route))

    async def exists(self, target: Target, route: str, like: Outgoing) -> bool:
        """A 404 may be about a model or an id. For an empty request it can only be about the route."""
        if (known := self.known(target, route)) is not None:
            return known
        _, mark, query = like.path.partition("?")
        probe = replace(like, path=route + mark + query, body=b"{}", model=target.model, headers={})
        incoming = await self._post(target, probe)
        await incoming.close()
        if incoming.status in (*ABSENT, 400, 422):
            self._found[target.url, route] = incoming.status not in ABSENT
        return incoming.status not in ABSENT

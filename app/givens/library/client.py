"""`AsyncGivens`: the door to the service for a program with an event loop."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, overload
from urllib.parse import urlencode

from openai import NotGiven, Timeout
from pydantic import BaseModel

from givens.bootstrap import Services
from givens.core.text.jsontext import loads
from givens.formats.model import WireModel
from givens.formats.registry import FORMATS
from givens.library.arguments import SessionQuery, StatsQuery, Steering, checked, encoded, seconds_of
from givens.library.replies import AsyncStream, Completion, result_of
from givens.library.session import AsyncSession
from givens.library.tasks import RunningServices, closed
from givens.llm.targets import OPENAI, target_for
from givens.schemas.sessions import SessionPage
from givens.service.ids import check_session_id
from givens.service.keys import hashed
from givens.service.ports import Analyst, Call, Caller
from givens.service.records import Mode
from givens.service.reports.statistics import Stats
from givens.service.upstream import CHAT, Outgoing, Upstream, api_version_in
from givens.settings import Settings, load_settings
from givens.settings.requests import turn_request

Messages: TypeAlias = Iterable[Mapping[str, Any] | BaseModel]


class AsyncGivens:
    """Takes any setting as a keyword, over the environment and the `config` file. It serves one event loop at a time.

    `api_key` is the provider's, and by default `OPENAI_API_KEY`. An `analyst` or a `transport` of your own stands in
    for the built-in analyst or for the network.
    """

    def __init__(
        self,
        config: str | Path | Settings | None = None,
        *,
        api_key: str | None = None,
        analyst: Analyst | None = None,
        transport: Upstream | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(config, Settings):
            self.settings = config.model_copy(update=settings)
        else:
            self.settings = load_settings(Path(config) if config else None, **settings)
        self._api_key, self._analyst, self._transport = api_key, analyst, transport
        self._running: RunningServices | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> Services:
        """Migrates the database. The first call that needs it does this by itself."""
        return await self._on_this_loop().opened()

    async def close(self) -> None:
        """Cancels open calls, and waits a few seconds for the analyst to read the last replies."""
        self._closed = True
        if self._running:
            await self._running.stop()

    async def settle(self, seconds: float = 60) -> None:
        """Wait until the analyst has read the replies so far, which it does after each has been returned."""
        await (await self.open()).turns.background.drain(seconds)

    @overload
    async def complete(
        self, *, model: str, messages: Messages, stream: Literal[False] = False, **options: Any
    ) -> Completion: ...

    @overload
    async def complete(
        self, *, model: str, messages: Messages, stream: Literal[True], **options: Any
    ) -> AsyncStream: ...

    @overload
    async def complete(
        self, *, model: str, messages: Messages, stream: bool, **options: Any
    ) -> Completion | AsyncStream: ...

    async def complete(
        self,
        *,
        model: str,
        messages: Messages,
        stream: bool = False,
        session: str | None = None,
        profile: str | None = None,
        mode: Mode | None = None,
        proceed: bool = False,
        owner: str | None = None,
        api_key: str | None = None,
        timeout: float | Timeout | NotGiven | None = None,  # noqa: ASYNC109 - the SDK's name
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        extra_query: Mapping[str, object] | None = None,
        **options: Any,
    ) -> Completion | AsyncStream:
        """One turn, with the arguments of `chat.completions.create`. Raises RefusedError.

        `session`, `profile`, `mode` and `proceed` are the proxy's headers. Different `owner`s share no session.
        """
        given = {"model": model, "messages": messages, **options, **({"stream": True} if stream else {})}
        raw = encoded(given | dict(extra_body or {}))
        # A copy, so that what the program does with its messages later does not reach the session.
        body, wire = loads(raw), FORMATS[CHAT]
        chat = wire.parse(body)
        sent = {name.lower(): value for name, value in (extra_headers or {}).items() if isinstance(value, str)}
        headers = sent | checked(Steering, session=session, profile=profile, mode=mode, proceed=proceed).headers
        caller, query = _caller(owner, api_key or self._key_for(chat.model)), urlencode(extra_query or {}, doseq=True)
        request = replace(turn_request(headers, body, chat, caller, self.settings), query=api_version_in(query))
        sent = {name: value for name, value in sent.items() if not name.startswith("x-givens-")}

        def unchanged(model: str, call: Call) -> Outgoing:
            return Outgoing(f"{CHAT}?{query}" if query else CHAT, raw, model, call, sent)

        running = self._on_this_loop()
        services = await running.opened()
        outputs = services.turns.run(request, WireModel(services.upstream, wire, body, unchanged))
        return await result_of(running.start(outputs, seconds_of(timeout)), stream=chat.stream)

    def session(self, session_id: str, *, owner: str | None = None, any_owner: bool = False) -> AsyncSession:
        """By its id or its ref. With `any_owner`, as over REST with no key: also one of a proxy on this database."""
        caller = replace(_caller(owner, self._key_for("")), sees_all=any_owner)
        return AsyncSession(self.open, caller, check_session_id(session_id))

    async def sessions(
        self,
        /,
        *,
        after: str | None = None,
        limit: int = 50,
        owner: str | None = None,
        any_owner: bool = False,
        **filters: Any,
    ) -> SessionPage:
        """The last used first. `after` is the `next` of the page before. `filters` are those of the REST call."""
        asked, caller = checked(SessionQuery, limit=limit, **filters), replace(_caller(owner), sees_all=any_owner)
        return SessionPage.of(
            *await (await self.open()).ledgers.reports.sessions(caller, asked.search, after, asked.limit)
        )

    async def stats(self, /, **filters: Any) -> Stats:
        """Over the sessions of all owners. `filters` are `since`, `until`, `model` and `profile`."""
        return await (await self.open()).ledgers.reports.stats(
            Caller(sees_all=True), checked(StatsQuery, **filters).scope
        )

    def _on_this_loop(self) -> RunningServices:
        if self._closed:
            raise closed()
        if self._running is None or self._running.task.done():
            self._running = RunningServices(self.settings, self._analyst, self._transport)
        elif self._running.task.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("This AsyncGivens is open on another event loop.")
        return self._running

    def _key_for(self, model: str) -> str | None:
        """OpenAI's key goes to the upstream, as with OpenAI's SDK, and never to another provider."""
        if self._api_key or target_for(self.settings, model, model, None).url != (self.settings.upstream or OPENAI):
            return self._api_key
        return os.environ.get("OPENAI_API_KEY")


def _caller(owner: str | None, provider_key: str | None = None) -> Caller:
    return Caller(owner=Caller().owner if owner is None else hashed(f"owner {owner}")[:32], provider_key=provider_key)

"""`AsyncGivens`: the door to the service for a program with an event loop."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args, overload

import structlog
from openai import NotGiven, Omit
from pydantic import BaseModel

from givens.bootstrap import Services, migrate, open_services
from givens.core.text.jsontext import dumps, loads
from givens.formats.model import WireModel
from givens.formats.registry import FORMATS
from givens.library.replies import AsyncStream, Completion, result_of
from givens.library.session import AsyncSession
from givens.llm.local import local_upstream
from givens.llm.targets import OPENAI, target_for
from givens.logs import configure_logging
from givens.schemas.sessions import SessionPage
from givens.service.errors import RefusedError
from givens.service.ids import check_session_id
from givens.service.keys import hashed
from givens.service.ports import Analyst, Call, Caller
from givens.service.records import Mode
from givens.service.reports.queries import Scope, Search
from givens.service.reports.statistics import Stats
from givens.service.turn.plan import TurnRequest
from givens.service.upstream import CHAT, Outgoing, Upstream
from givens.settings import Settings, load_settings
from givens.settings.requests import configured

Messages: TypeAlias = Iterable[Mapping[str, Any] | BaseModel]


class AsyncGivens:
    """Takes any setting as a keyword, over the environment and the `config` file. It belongs to one event loop.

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
        self._stack, self._opening = AsyncExitStack(), asyncio.Lock()
        self._services: Services | None = None
        # structlog would print everything, and to the program's standard output.
        if not structlog.is_configured():
            configure_logging(self.settings.log_level if "log_level" in self.settings.model_fields_set else "warning")

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> Services:
        """Migrates the database. The first call that needs it does this by itself."""
        async with self._opening, AsyncExitStack() as stack:
            if self._services is None:
                settings = self.settings
                if settings.local:
                    url = await asyncio.to_thread(stack.enter_context, local_upstream(settings.local_model))
                    settings = settings.model_copy(update={"upstream": url})
                await migrate(settings)
                self._services = await stack.enter_async_context(
                    open_services(settings, self._analyst, self._transport)
                )
                self._stack = stack.pop_all()
            return self._services

    async def close(self) -> None:
        """Waits a few seconds for the analyst to read the last replies."""
        async with self._opening:
            self._services = None
            await self._stack.aclose()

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
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Completion | AsyncStream:
        """One turn, with the arguments of `chat.completions.create`. Raises RefusedError.

        `session`, `profile`, `mode` and `proceed` are the proxy's headers. Different `owner`s share no session.
        """
        if mode not in (None, *get_args(Mode)):
            raise RefusedError(400, "invalid_value", "The mode must be enforce, shadow or off.", "mode")
        services, wire = await self.open(), FORMATS[CHAT]
        given = {name: value for name, value in options.items() if not isinstance(value, NotGiven | Omit)}
        given |= {"stream": True} if stream else {}
        raw = dumps({"model": model, "messages": [_plain(each) for each in messages], **given, **(extra_body or {})})
        # A copy, so that what the program does with its messages later does not reach the session.
        body = loads(raw)
        chat, headers = wire.parse(body), {name.lower(): value for name, value in (extra_headers or {}).items()}
        caller = _caller(owner, api_key or self._key_for(chat.model))
        named = None if session is None else check_session_id(session)
        request = configured(TurnRequest(chat, caller, named, mode, profile=profile, proceed=proceed), self.settings)

        def unchanged(model: str, call: Call) -> Outgoing:
            return Outgoing(CHAT, raw, model, call, headers)

        outputs = services.turns.run(request, WireModel(services.upstream, wire, body, unchanged))
        return await result_of(outputs, stream=chat.stream)

    def session(self, session_id: str, *, owner: str | None = None) -> AsyncSession:
        """By its id or its ref. Nothing is read or created yet."""
        caller = _caller(owner, self._key_for(""))
        return AsyncSession(self.open, caller, check_session_id(session_id))

    async def sessions(self, *, after: str | None = None, limit: int = 50, owner: str | None = None) -> SessionPage:
        """The last used first. `after` is the `next` of the page before."""
        reports = (await self.open()).ledgers.reports
        return SessionPage.of(*await reports.sessions(_caller(owner), Search(Scope()), after, limit))

    async def stats(self, *, since: datetime | None = None, until: datetime | None = None) -> Stats:
        """Over the sessions of all owners."""
        scope = Scope(since.timestamp() if since else None, until.timestamp() if until else None)
        return await (await self.open()).ledgers.reports.stats(Caller(sees_all=True), scope)

    def _key_for(self, model: str) -> str | None:
        """OpenAI's key goes to the upstream, as with OpenAI's SDK, and never to another provider."""
        if self._api_key or target_for(self.settings, model, model, None).url != (self.settings.upstream or OPENAI):
            return self._api_key
        return os.environ.get("OPENAI_API_KEY")


def _caller(owner: str | None, provider_key: str | None = None) -> Caller:
    return Caller(owner=Caller().owner if owner is None else hashed(f"owner {owner}")[:32], provider_key=provider_key)


def _plain(message: Mapping[str, Any] | BaseModel) -> Any:
    """Programs append the SDK's own message, or its tool calls, to their history."""
    if isinstance(message, BaseModel):
        return message.model_dump(mode="json", exclude_unset=True)
    if isinstance(message, Mapping) and isinstance(calls := message.get("tool_calls"), list):
        return {**message, "tool_calls": [_plain(call) for call in calls]}
    return message

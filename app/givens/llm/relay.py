"""Send a request to the server that its model names, and retry while the client has seen nothing."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import cache, partial
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, retry_if_result, stop_after_attempt
from tenacity import wait_random_exponential as backoff
from yarl import URL

from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.registry import FORMATS, format_for
from givens.llm import azure, litellm_client
from givens.llm.capabilities import ABSENT, FormatProbe
from givens.llm.mending import Mender
from givens.llm.shared_account import SharedAccount
from givens.llm.targets import ANTHROPIC, Target, target_for
from givens.service.errors import RefusedError
from givens.service.ports import Store
from givens.service.upstream import (
    ACCOUNT_HEADERS,
    BILLING_HEADERS,
    CHAT,
    FormatUnsupportedError,
    Incoming,
    Outgoing,
    Whole,
    body_of,
)
from givens.settings import Settings

_CONNECT_SECONDS = 10
_PASSING = frozenset({408, 429, 500, 502, 503, 504, 529})
_SHORTEST_KEY = 7
"""A shorter one is a placeholder, such as `ollama`, and may be an ordinary word of an error."""
_LONGEST_WAIT = 2
"""If a server asks for a longer wait, the client is told at once, and decides for itself."""
_BACKOFF = backoff(multiplier=0.25, max=_LONGEST_WAIT)


class Relay:
    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        """`store` is needed to serve callers with access keys."""
        self._settings = settings
        self._account = SharedAccount(store, settings.open_routes) if store else None
        self._routes = FormatProbe(self._send)
        self._mender = Mender(self._to_target)
        self._proxies: dict[str, str | None] = {}
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=settings.upstream_timeout),
            # One caller's cookies must not go out with another's request.
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._http.close()

    async def send(self, outgoing: Outgoing) -> Incoming:
        """Raises FormatUnsupportedError if the model's server lacks the request's format."""
        return await self._mender.send(outgoing)

    async def _to_target(self, outgoing: Outgoing) -> Incoming:
        call = outgoing.call
        anthropic = format_for(outgoing.route, outgoing.headers).vendor == "anthropic"
        target = target_for(self._settings, outgoing.model, call.model, call.provider_key, anthropic=anthropic)
        incoming = await self._in_its_format(target, outgoing if target.home else _without_account(outgoing, target))
        if incoming.status < 400 or not target.key or not (target.own_key or outgoing.role == "analyst"):
            return incoming
        # An error may quote the key, and goes on to a client or to the log.
        complaint = await body_of(incoming)
        hidden = complaint.replace(target.key.encode(), b"[key]") if len(target.key) >= _SHORTEST_KEY else complaint
        return Whole(incoming.status, incoming.headers, hidden)

    async def _in_its_format(self, target: Target, outgoing: Outgoing) -> Incoming:
        route = outgoing.route
        if target.provider:
            if route != CHAT and (
                target.provider != "anthropic" or not route.startswith(("messages", "models", "files"))
            ):
                raise FormatUnsupportedError(route, claude=target.is_cloud and "claude" in target.model)
            return await self._guarded(target, outgoing)
        if route not in FORMATS or outgoing.method != "POST":
            return await self._guarded(target, outgoing)

        if self._routes.known(target, route) is not False:
            incoming = await self._guarded(target, outgoing)
            # For a client of Chat Completions, a 404 from a server that should speak it is the answer.
            if incoming.status not in ABSENT or (route == CHAT and outgoing.role != "analyst"):
                return incoming
            refusal = Whole(incoming.status, incoming.headers, await body_of(incoming))
            if await self._routes.exists(target, route, outgoing):
                return refusal
        if route == CHAT and await self._routes.exists(target, "messages", outgoing):
            return await self._guarded(replace(target, provider="anthropic"), outgoing)
        if route == CHAT and target.formats is None:
            return await self._guarded(target, outgoing)
        raise FormatUnsupportedError(route)

    async def _guarded(self, target: Target, outgoing: Outgoing) -> Incoming:
        caller = outgoing.call.caller
        if self._account and caller and caller.access_key and target.own_key and target.key:
            return await self._account.send(outgoing, caller, partial(self._retried, target, outgoing))
        return await self._retried(target, outgoing)

    async def _retried(self, target: Target, outgoing: Outgoing) -> Incoming:
        first: Incoming | RefusedError
        try:
            first = await self._send(target, outgoing)
            if not _may_pass(first):
                return first
        except RefusedError as error:
            first = error
        pending = [first]
        answered: list[Incoming] = []

        # tenacity costs more than the rest of a relayed call, so it takes over only from a failure.
        async def attempt() -> Incoming:
            while answered:
                await answered.pop().close()
            outcome = pending.pop() if pending else await self._send(target, outgoing)
            if isinstance(outcome, RefusedError):
                raise outcome
            answered.append(outcome)
            return outcome

        # Other routes create things, such as a batch, and a 500 does not say that they did not.
        repeatable = outgoing.method == "GET" or outgoing.route in (*FORMATS, "embeddings")
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_unreachable) | retry_if_result(_may_pass),
            stop=stop_after_attempt(self._settings.retries + 1 if repeatable else 1),
            wait=_wait,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            incoming: Incoming = await retrying(attempt)
        except BaseException:
            while answered:
                await answered.pop().close()
            raise
        return incoming

    async def _send(self, target: Target, outgoing: Outgoing) -> Incoming:
        if target.provider and outgoing.route == CHAT:
            return await litellm_client.send(target, outgoing, self._settings.upstream_timeout)
        assert target.url is not None
        body = outgoing.body
        if target.model != outgoing.model and (fields := sse.payload_of(body.removeprefix(BOM_UTF8).lstrip())):
            body = dumps(fields | {"model": target.model})
        headers = {"content-type": "application/json"} if body else {}
        headers |= azure.with_key_header(_credentials(target, outgoing), target, outgoing) | dict(outgoing.headers)
        if target.own_key:
            # They choose whom a key's use is billed to, which is for its holder to say.
            headers = {name: value for name, value in headers.items() if name not in BILLING_HEADERS}
        if self._settings.tag_upstream_calls:
            headers |= {"x-givens-session": outgoing.call.session_id, "x-givens-role": outgoing.role}
        try:
            response = await self._http.request(
                outgoing.method,
                URL(f"{_encoded(target.url)}/{azure.path_at(target, outgoing)}", encoded=True),
                data=body or None,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxy_for(target.url),
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, target.url) from error
        return _Response(response, target.url)

    def _proxy_for(self, url: str) -> str | None:
        """aiohttp can read the environment itself, but then does so in a thread on every request."""
        if url not in self._proxies:
            parts = urlsplit(url)
            direct = parts.hostname in ("127.0.0.1", "localhost", "::1") or proxy_bypass(parts.netloc)
            self._proxies[url] = None if direct else getproxies().get(parts.scheme)
        return self._proxies[url]


class _Response:
    def __init__(self, response: aiohttp.ClientResponse, url: str) -> None:
        self._response, self._url = response, url
        self.status = response.status
        self.headers: Mapping[str, str] = {name.lower(): value for name, value in response.headers.items()}

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.content.iter_any():
                yield chunk
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, self._url, begun=True) from error

    async def close(self) -> None:
        # A connection with a body still to come is closed, and one without goes back to the pool.
        self._response.release()


@cache
def _encoded(base: str) -> str:
    return str(URL(base)).rstrip("/")


def _without_account(outgoing: Outgoing, target: Target) -> Outgoing:
    """The client's account means nothing at another server, which may refuse it."""
    headers = {name: value for name, value in outgoing.headers.items() if name not in ACCOUNT_HEADERS}
    return replace(outgoing, headers=headers, path=outgoing.path if azure.is_azure(target.url) else outgoing.route)


def _credentials(target: Target, outgoing: Outgoing) -> dict[str, str]:
    """A client's key goes in the header that it came in. The proxy's own goes where that kind of server looks."""
    wire = format_for(outgoing.route, outgoing.headers)
    if target.own_key:
        return wire.credentials(target.key, bearer=not (target.provider or target.url == ANTHROPIC), own_header=True)
    return wire.credentials(target.key, bearer=outgoing.bearer, own_header=not outgoing.bearer)


def _failure(error: Exception, url: str, *, begun: bool = False) -> RefusedError:
    if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError):
        return RefusedError(504, "upstream_timeout", f"The upstream at {url} did not answer in time.")
    if begun:
        return RefusedError(502, "upstream_broke_off", f"The upstream at {url} broke off its reply.")
    return RefusedError(502, "upstream_unreachable", f"Cannot reach the upstream at {url}.")


def _is_unreachable(error: BaseException) -> bool:
    return isinstance(error, RefusedError) and error.code == "upstream_unreachable"


def _may_pass(incoming: Incoming) -> bool:
    if incoming.status not in _PASSING:
        return False
    return incoming.headers.get("x-should-retry") != "false" and _retry_after(incoming) <= _LONGEST_WAIT


def _retry_after(incoming: Incoming) -> float:
    try:
        if milliseconds := incoming.headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        return float(incoming.headers.get("retry-after", 0))
    except ValueError:
        return float("inf")


def _wait(state: RetryCallState) -> float:
    asked = _retry_after(state.outcome.result()) if state.outcome and not state.outcome.failed else 0
    return max(asked, _BACKOFF(state))

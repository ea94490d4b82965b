"""Send a request to the server that its model names, and retry while the client has seen nothing."""

from collections.abc import AsyncIterator, Mapping
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, retry_if_result, stop_after_attempt
from tenacity import wait_random_exponential as backoff
from yarl import URL

from givens.core.jsontext import dumps, loads
from givens.llm.targets import Target, target_for
from givens.service.errors import RefusedError
from givens.service.upstream import Incoming, Outgoing
from givens.settings import Settings

_CONNECT_SECONDS = 10
_PASSING = frozenset({408, 429, 500, 502, 503, 504, 529})
_LONGEST_WAIT = 2
"""If a server asks for a longer wait, the client is told at once, and decides for itself."""
_BACKOFF = backoff(multiplier=0.25, max=_LONGEST_WAIT)


class Relay:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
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
        target = target_for(self._settings, outgoing.model, outgoing.call.model, outgoing.call.provider_key)
        failed: list[Incoming] = []

        async def attempt() -> Incoming:
            while failed:
                await failed.pop().close()
            failed.append(await self._send(target, outgoing))
            return failed[0]

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_unreachable) | retry_if_result(_may_pass),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=_wait,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            incoming: Incoming = await retrying(attempt)
        except BaseException:
            while failed:
                await failed.pop().close()
            raise
        return incoming

    async def _send(self, target: Target, outgoing: Outgoing) -> Incoming:
        if target.provider:
            from givens.llm import translated

            return await translated.send(target, outgoing, self._settings.upstream_timeout)
        assert target.url is not None
        body = outgoing.body
        if target.model != outgoing.model:
            body = dumps(loads(body) | {"model": target.model})
        headers = {"content-type": "application/json", **outgoing.headers}
        if target.key:
            headers["authorization"] = f"Bearer {target.key}"
        if self._settings.tag_upstream_calls:
            headers |= {"x-givens-session": outgoing.call.session_id, "x-givens-role": outgoing.role}
        try:
            response = await self._http.request(
                outgoing.method,
                URL(f"{target.url}/{outgoing.path}"),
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


def _failure(error: Exception, url: str, *, begun: bool = False) -> RefusedError:
    if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError):
        return RefusedError(504, "upstream_timeout", f"The upstream at {url} did not answer in time.")
    if begun:
        return RefusedError(502, "upstream_broke_off", f"The upstream at {url} broke off its reply.")
    return RefusedError(502, "upstream_unreachable", f"Cannot reach the upstream at {url}.")


def _is_unreachable(error: BaseException) -> bool:
    return isinstance(error, RefusedError) and error.code == "upstream_unreachable"


def _may_pass(incoming: Incoming) -> bool:
    declined = incoming.headers.get("x-should-retry") == "false"
    return incoming.status in _PASSING and not declined and _retry_after(incoming) <= _LONGEST_WAIT


def _retry_after(incoming: Incoming) -> float:
    try:
        return float(incoming.headers.get("retry-after", 0))
    except ValueError:
        return float("inf")


def _wait(state: RetryCallState) -> float:
    asked = _retry_after(state.outcome.result()) if state.outcome and not state.outcome.failed else 0
    return max(asked, _BACKOFF(state))

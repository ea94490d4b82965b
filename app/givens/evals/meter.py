"""A loopback server in front of the upstream. Every model call goes through it, the proxy's too.

It adds the key, retries, caches, and counts tokens and time by conversation and role. Counting here means that the
proxy is measured from outside, in the same way as the settings that it is compared with.
"""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson
from aiohttp import web
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from givens.evals.cache import Cache, Entry, call_key
from givens.evals.log import Call, Role

SESSION_HEADER = "X-Givens-Session"
ROLE_HEADER = "X-Givens-Role"


class _UpstreamError(Exception):
    def __init__(self, status: int, body: bytes, *, passing: bool = False) -> None:
        self.status, self.body, self.passing = status, body, passing


def _error_body(message: str) -> bytes:
    return orjson.dumps({"error": {"message": message}})


class Meter:
    def __init__(
        self, http: aiohttp.ClientSession, upstream: str, key: str | None, cache: Cache, *, retries: int
    ) -> None:
        self._http, self._upstream, self._key, self._cache = http, upstream.rstrip("/"), key, cache
        self._retries = retries
        self._flights: dict[str, asyncio.Task[Entry]] = {}
        self._calls: defaultdict[str, list[Call]] = defaultdict(list)
        self._open: defaultdict[str, set[asyncio.Task[web.Response]]] = defaultdict(set)

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[str]:
        """Yields the base URL. Its secret part keeps other users of the machine from spending the key."""
        base = f"/{secrets.token_hex(16)}/v1"
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_post(base + "/{path:(chat/)?completions}", self._complete)
        app.router.add_get(base + "/models", self._models)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}{base}"
        finally:
            for flight in list(self._flights.values()):
                flight.cancel()
            await runner.cleanup()

    def calls(self, session: str) -> list[Call]:
        """The session's finished calls."""
        return list(self._calls[session])

    async def settle(self, session: str) -> list[Call]:
        """All of the session's calls: the analyst may still be reading the last reply, and that costs tokens too."""
        while self._open[session]:
            await asyncio.wait(self._open[session])
        del self._open[session]
        return self._calls.pop(session, [])

    async def _complete(self, request: web.Request) -> web.Response:
        session = request.headers.get(SESSION_HEADER, "")
        role: Role = "analyst" if request.headers.get(ROLE_HEADER) == "analyst" else "answerer"
        call = asyncio.create_task(self._metered(request.match_info["path"], await request.read(), session, role))
        self._open[session].add(call)
        call.add_done_callback(self._open[session].discard)
        return await call

    async def _metered(self, path: str, body: bytes, session: str, role: Role) -> web.Response:
        started = time.monotonic()
        key = call_key(path, orjson.loads(body))
        entry = self._cache.get(key)
        cached = entry is not None or key in self._flights
        try:
            if entry is None:
                if key not in self._flights:
                    self._flights[key] = asyncio.create_task(self._fetch(key, path, body))
                entry = await asyncio.shield(self._flights[key])
        except _UpstreamError as error:
            waited = time.monotonic() - started
            self._calls[session].append(Call(role=role, seconds=waited, waited=waited, failed=True))
            return web.Response(status=error.status, body=error.body, content_type="application/json")
        usage = entry.response.get("usage") or {}
        self._calls[session].append(
            Call(
                role=role,
                seconds=entry.seconds,
                waited=time.monotonic() - started,
                cached=cached,
                prompt_tokens=usage.get("prompt_tokens"),
                completion_tokens=usage.get("completion_tokens"),
            )
        )
        return web.Response(body=orjson.dumps(entry.response), content_type="application/json")

    async def _fetch(self, key: str, path: str, body: bytes) -> Entry:
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, _UpstreamError) and error.passing),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_random_exponential(multiplier=1, max=30),
            reraise=True,
        )
        try:
            entry: Entry = await retrying(self._attempt, path, body)
            self._cache.put(key, entry)
            return entry
        finally:
            del self._flights[key]

    async def _attempt(self, path: str, body: bytes) -> Entry:
        started = time.monotonic()
        raw = await self._send("POST", path, body)
        try:
            response: Any = orjson.loads(raw)
        except orjson.JSONDecodeError:
            response = None
        # Some gateways report their errors with status 200, and those must not be cached as replies.
        if not isinstance(response, dict) or not response.get("choices"):
            start = self._redacted(raw)[:200].decode(errors="replace")
            raise _UpstreamError(502, _error_body(f"the upstream sent no completion, but {start!r}"))
        return Entry(response=response, seconds=time.monotonic() - started)

    async def _models(self, request: web.Request) -> web.Response:
        try:
            return web.Response(body=await self._send("GET", "models", None), content_type="application/json")
        except _UpstreamError as error:
            return web.Response(status=error.status, body=error.body, content_type="application/json")

    async def _send(self, method: str, path: str, body: bytes | None) -> bytes:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            async with self._http.request(method, f"{self._upstream}/{path}", data=body, headers=headers) as response:
                raw = await response.read()
        except TimeoutError as error:
            raise _UpstreamError(504, _error_body("the upstream did not answer in time")) from error
        except aiohttp.ClientError as error:
            raise _UpstreamError(502, _error_body(f"cannot reach the upstream: {error}"), passing=True) from error
        if response.status != 200:
            passing = response.status in (408, 429) or response.status >= 500
            raise _UpstreamError(response.status, self._redacted(raw), passing=passing)
        return raw

    def _redacted(self, body: bytes) -> bytes:
        """Errors end up in a report that gets passed around, and some servers quote the key that they refuse."""
        return body.replace(self._key.encode(), b"[key]") if self._key else body

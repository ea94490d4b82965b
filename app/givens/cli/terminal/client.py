"""A client of the proxy: one conversation, streamed, and its session's ledger."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.service.errors import RefusedError

_CONNECT_SECONDS = 10
_EXCERPT = 300

Json = dict[str, Any]


@dataclass
class Reply:
    """It fills up while the stream runs."""

    action: str = ""
    reason: str = ""
    degraded: str = ""
    text: str = ""
    finish: str = ""


class Client:
    def __init__(self, url: str, http: aiohttp.ClientSession) -> None:
        self.url, self._http = url, http

    @asynccontextmanager
    async def request(
        self, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        method, data = ("GET", None) if body is None else ("POST", dumps(body))
        try:
            async with self._http.request(
                method, self.url + path, data=data, headers=headers, allow_redirects=False
            ) as response:
                if response.status != 200:
                    raise _refusal(await response.read(), response.status)
                yield response
        except (aiohttp.ClientConnectorError, TimeoutError) as error:
            advice = "Start one with `givens serve`, or give --local or --upstream"
            raise RefusedError(503, "unreachable", f"Cannot reach a proxy at {self.url}. {advice}.") from error
        except aiohttp.ClientError as error:
            raise RefusedError(503, "broke_off", f"The connection to {self.url} broke off.") from error

    async def get(self, path: str) -> Json:
        async with self.request(path) as response:
            return sse.payload_of((await response.read()).lstrip())


@asynccontextmanager
async def connect(url: str, provider_key: str = "", access_key: str = "") -> AsyncIterator[Client]:
    headers = {"content-type": "application/json"}
    if provider_key:
        headers["authorization"] = f"Bearer {provider_key}"
    if access_key:
        headers["x-givens-key"] = access_key
    # The proxy keeps the deadlines on its models, and reports them in words.
    timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS)
    async with aiohttp.ClientSession(headers=headers, timeout=timeout) as http:
        yield Client(url.rstrip("/").removesuffix("/v1"), http)


@dataclass
class Conversation:
    client: Client
    model: str
    system: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    sampling: Json = field(default_factory=dict)
    session: str = field(default_factory=lambda: f"terminal-{secrets.token_hex(4)}", init=False)
    history: list[Json] = field(default_factory=list, init=False)

    async def say(self, text: str, reply: Reply) -> AsyncGenerator[str, None]:
        """Yields "" once the decision is known, then each piece of text. What the user has seen enters the history."""
        message = {"role": "user", "content": text}
        try:
            while True:
                try:
                    async for piece in self._stream(message, reply):
                        yield piece
                    return
                except RefusedError as error:
                    # Reasoning models refuse a temperature or a limit, and name it.
                    if not (error.status == 400 and error.param and error.param in self.sampling):
                        raise
                    del self.sampling[error.param]
        finally:
            if reply.text or reply.finish:
                self.history += [message, {"role": "assistant", "content": reply.text}]

    async def read(self, part: str) -> Json:
        """The session's ledger, brief or turns. Empty until the session exists."""
        try:
            return await self.client.get(f"/api/sessions/{self.session}/{part}")
        except RefusedError as error:
            if error.status == 404:
                return {}
            raise

    async def _stream(self, message: Json, reply: Reply) -> AsyncGenerator[str, None]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        body = {"model": self.model, "messages": [*system, *self.history, message], "stream": True} | self.sampling
        headers = self.headers | {"x-session-id": self.session}
        async with self.client.request("/v1/chat/completions", body, headers) as response:
            reply.action, reply.reason, reply.degraded = (
                response.headers.get(f"x-givens-{name}", "") for name in ("action", "reason", "degraded")
            )
            yield ""
            async for data in _payloads(response):
                payload = sse.payload_of(data)
                if payload.get("error"):
                    raise _refusal(data, 500)
                for choice in payload.get("choices") or ():
                    reply.finish = choice.get("finish_reason") or reply.finish
                    said = choice.get("delta") or choice.get("message") or {}
                    if isinstance(piece := said.get("content") or said.get("refusal"), str) and piece:
                        reply.text += piece
                        yield piece


async def _payloads(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    if response.content_type != "text/event-stream":
        yield (await response.read()).lstrip()
    async for data in sse.data_in(response.content.iter_any()):
        yield data


def _refusal(body: bytes, status: int) -> RefusedError:
    error = sse.payload_of(body.lstrip()).get("error")
    details = error if isinstance(error, dict) else {"message": error}
    message = str(details.get("message") or f"The server answered with HTTP {status}.")[:_EXCERPT]
    if status == 401:
        message += " (A provider's key is read from OPENAI_API_KEY, and an access key from GIVENS_ACCESS_KEY.)"
    return RefusedError(status, "refused", message, str(details.get("param")))

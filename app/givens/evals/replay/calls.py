"""Every model call of a replay: answered from the cache or sent on, and counted by session."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from time import monotonic
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from givens.core.chat.messages import is_system, tokens_in
from givens.core.text.jsontext import dumps, loads, printable
from givens.evals.cache import Cache, Entry
from givens.formats.checks import as_count, as_dict
from givens.formats.openai_chat.format import ChatFormat
from givens.service.errors import RefusedError
from givens.service.records import Usage
from givens.service.upstream import Incoming, Outgoing, Upstream, Whole, body_of

_ABOUT_THE_REQUEST = (400, 413, 422, 501)
"""The proxy would meet these too, and deal with them. Any other error says that this run cannot reach its model."""
_ABOUT_THE_KEY = (401, 403)
_COMPLAINT_LENGTH = 300


@dataclass(frozen=True, slots=True)
class ModelCall:
    model: str
    usage: Usage
    """As the provider reported it, or else estimated."""
    estimate: int
    """Its messages and its reply, by the estimate that also measures the chat."""
    opening: str
    """A hash of the model and the leading system message."""
    opening_tokens: int
    """That message's share of `usage.prompt`."""


class _FailedError(Exception):
    def __init__(self, response: Whole, cause: str) -> None:
        super().__init__(cause)
        self.response = response

    @property
    def may_pass(self) -> bool:
        status = self.response.status
        return status in (408, 429) or (status >= 500 and status not in _ABOUT_THE_REQUEST)


class CachedUpstream:
    def __init__(self, upstream: Upstream, cache: Cache, retries: int) -> None:
        self._upstream, self._cache, self._retries = upstream, cache, retries
        self._flights: dict[str, asyncio.Task[Entry]] = {}
        self._calls: defaultdict[str, list[ModelCall]] = defaultdict(list)
        self._outages: dict[str, str] = {}
        self._complaints: dict[str, str] = {}
        self.made = 0
        """Calls that a model answered in this run."""
        self.reused = 0

    def take(self, session: str) -> list[ModelCall]:
        """The session's answered calls since this was last asked."""
        return self._calls.pop(session, [])

    def outage(self, session: str) -> str | None:
        """Why a call of the session's did not reach a model, if one did not."""
        return self._outages.pop(session, None)

    def complaint(self, session: str) -> str | None:
        """Why the session's last failed call failed, for whatever reason."""
        return self._complaints.pop(session, None)

    async def close(self) -> None:
        flights = list(self._flights.values())
        for flight in flights:
            flight.cancel()
        await asyncio.gather(*flights, return_exceptions=True)

    async def send(self, outgoing: Outgoing) -> Incoming:
        key, session = sha256(outgoing.body).hexdigest(), outgoing.call.session_id
        entry = self._cache.get(key)
        if entry or key in self._flights:
            self.reused += 1
        else:
            self._flights[key] = asyncio.create_task(self._fetch(key, outgoing))
        try:
            entry = entry or await asyncio.shield(self._flights[key])
        except _FailedError as error:
            self._complaints[session] = str(error)
            if error.response.status not in _ABOUT_THE_REQUEST:
                self._outages[session] = str(error)
            return error.response
        self._calls[session].append(_counted(loads(outgoing.body), entry.response))
        return Whole(200, {}, dumps(entry.response))

    async def _fetch(self, key: str, outgoing: Outgoing) -> Entry:
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, _FailedError) and error.may_pass),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_random_exponential(multiplier=1, max=30),
            reraise=True,
        )
        try:
            entry: Entry = await retrying(self._attempt, outgoing)
            self._cache.put(key, entry)
            self.made += 1
            return entry
        finally:
            del self._flights[key]

    async def _attempt(self, outgoing: Outgoing) -> Entry:
        started = monotonic()
        try:
            incoming = await self._upstream.send(outgoing)
            raw = await body_of(incoming)
        except RefusedError as error:
            raise _FailedError(Whole(error.status, {}, b"{}"), str(error)) from error
        response = _parsed(raw)
        if incoming.status != 200:
            cause = f"The upstream answered with status {incoming.status} for the model {outgoing.model}"
            raise _FailedError(Whole(incoming.status, incoming.headers, raw), cause + _why(incoming.status, response))
        if isinstance(response, dict) and ChatFormat().read(response).complete:
            return Entry(response=response, seconds=monotonic() - started)
        # Some gateways report their errors with status 200, and those must not be kept as replies.
        raise _FailedError(Whole(502, {}, raw), "The upstream's answer is not a chat completion.")


def _parsed(raw: bytes) -> Any:
    try:
        return _storable(loads(raw))
    except ValueError:
        return None


def _storable(value: Any) -> Any:
    """A model may repeat half of a surrogate pair from a log, which no UTF-8 file can hold."""
    if isinstance(value, dict):
        return {name: _storable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    return printable(value) if isinstance(value, str) else value


def _why(status: int, response: Any) -> str:
    # The report gets passed around, and some servers quote the key that they refuse.
    if status in _ABOUT_THE_KEY:
        return ": check the key."
    match response:
        case {"error": {"message": str(message)}} | {"error": str(message)}:
            return f": {message[:_COMPLAINT_LENGTH]}"
    return "."


def _counted(body: dict[str, Any], response: dict[str, Any]) -> ModelCall:
    messages = body["messages"]
    asked, answered = tokens_in(messages), tokens_in([response["choices"][0]["message"]])
    reported = as_dict(response.get("usage"))
    prompt = as_count(reported.get("prompt_tokens")) or asked
    cached = as_count(as_dict(reported.get("prompt_tokens_details")).get("cached_tokens")) or 0
    opening = [message for message in messages[:1] if is_system(message)]
    return ModelCall(
        model=body["model"],
        usage=Usage(1, prompt, cached, as_count(reported.get("completion_tokens")) or answered),
        estimate=asked + answered,
        opening=sha256(dumps([body["model"], opening])).hexdigest(),
        opening_tokens=prompt * tokens_in(opening) // asked,
    )

"""Every model call of an evaluation or a replay: answered from the cache or sent on, and counted by session."""

import asyncio
from collections import defaultdict
from hashlib import sha256
from time import monotonic
from typing import Any, Literal

from pydantic import BaseModel
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from givens.core.chat.messages import is_system, tokens_in
from givens.core.text.jsontext import dumps, loads, printable
from givens.evals.cache import Cache, Entry, call_key
from givens.formats.errors import reason_in
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_chat.stream import counted
from givens.service.errors import RefusedError
from givens.service.records import Usage
from givens.service.turn.plan import Reply
from givens.service.upstream import Incoming, Outgoing, Upstream, Whole, body_of

_ABOUT_THE_REQUEST = (400, 413, 422, 501)
"""The proxy would meet these too, and deal with them. Any other error says that this run cannot reach its model."""
_ABOUT_THE_KEY = (401, 403)
_COMPLAINT_LENGTH = 300


Role = Literal["answerer", "analyst"]


class ModelCall(BaseModel):
    role: Role
    seconds: float
    """What the call took when it was really made, even if this one came from the cache."""
    waited: float
    cached: bool = False
    failed: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """Both as the provider reported them."""
    model: str = ""
    usage: Usage = Usage()
    """The same, or else an estimate."""
    estimate: int = 0
    """Its messages and its reply, by the estimate that also measures the chat."""
    opening: str = ""
    """A hash of the model and the leading system message."""
    opening_tokens: int = 0
    """That message's share of `usage.prompt`."""


class _FailedError(Exception):
    def __init__(self, response: Whole, cause: str) -> None:
        super().__init__(cause)
        self.response = response

    @property
    def may_pass(self) -> bool:
        status = self.response.status
        return status in (408, 429) or (status >= 500 and status not in (*_ABOUT_THE_REQUEST, 504))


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
        """The session's calls since this was last asked."""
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
        body, session, started = _storable(loads(outgoing.body)), outgoing.call.session_id, monotonic()
        entry = self._cache.get(key := call_key(outgoing.route, body))
        if cached := entry is not None or key in self._flights:
            self.reused += 1
        else:
            self._flights[key] = asyncio.create_task(self._fetch(key, outgoing))
        try:
            entry = entry or await asyncio.shield(self._flights[key])
        except _FailedError as error:
            self._complaints[session], waited = str(error), monotonic() - started
            if error.response.status not in _ABOUT_THE_REQUEST:
                self._outages[session] = str(error)
            self._calls[session].append(ModelCall(role=outgoing.role, seconds=waited, waited=waited, failed=True))
            return error.response
        call = ModelCall(role=outgoing.role, seconds=entry.seconds, waited=monotonic() - started, cached=cached)
        self._calls[session].append(call.model_copy(update=_counts(body, entry.response)))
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
            raise _FailedError(Whole(incoming.status, incoming.headers, raw), cause + _why(incoming.status, raw))
        if isinstance(response, dict) and ChatFormat().read(response).complete:
            return Entry(response=response, seconds=monotonic() - started)
        # Some gateways report their errors with status 200, and those must not be kept as replies.
        raise _FailedError(Whole(502, {}, raw), f"The upstream's answer is not a chat completion{_why(200, raw)}")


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


def _why(status: int, response: bytes) -> str:
    # The report gets passed around, and some servers quote the key that they refuse.
    if status in _ABOUT_THE_KEY:
        return ": check the key."
    reason = reason_in(response)[0]
    return f": {reason[:_COMPLAINT_LENGTH]}" if reason else "."


def _counts(body: dict[str, Any], response: dict[str, Any]) -> dict[str, Any]:
    messages, reported = body["messages"], counted(Reply(), response.get("usage"))
    asked, answered = tokens_in(messages), tokens_in([response["choices"][0]["message"]])
    prompt = reported.prompt_tokens or asked
    opening = [message for message in messages[:1] if is_system(message)]
    return {
        "prompt_tokens": reported.prompt_tokens,
        "completion_tokens": reported.completion_tokens,
        "model": body["model"],
        "usage": Usage(1, prompt, reported.cached_tokens or 0, reported.completion_tokens or answered),
        "estimate": asked + answered,
        "opening": sha256(dumps([body["model"], opening])).hexdigest(),
        "opening_tokens": prompt * tokens_in(opening) // asked,
    }

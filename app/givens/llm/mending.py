"""Mend a history that a provider refuses because Givens has been in its past.

Claude signs its thinking for the exact prompt before it. Thinking that was written after a brief or a reminder is
therefore refused when the client's own history goes out: in mode `off` or `shadow`, in a client's background job, or
to count tokens. DeepSeek wants reasoning on every reply, and a reply of Givens's own has none. Neither can be told
from the request, so it goes out as it is, and is mended once the provider has said what is wrong.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from cachetools import TTLCache

from givens.core.chat.history import digest
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.anthropic.view import THINKING
from givens.formats.base import Body
from givens.formats.checks import as_dict, as_list
from givens.formats.openai_chat.reasoning import with_reasoning_throughout
from givens.service.log import log
from givens.service.upstream import CHAT, Incoming, Outgoing, Whole, body_of

_ROUTES = (CHAT, "messages", "messages/count_tokens")
_BAD_THINKING = re.compile(rb"signature|thinking.{0,3} block", re.IGNORECASE)
_PLACE = re.compile(rb"messages\.(\d{1,9})\.content")
# The second is where LiteLLM has them in a chat completion.
_HOLDERS = ("content", "thinking_blocks")
_REMEMBERED_SECONDS = 24 * 3600


class Mender:
    def __init__(self, send: Callable[[Outgoing], Awaitable[Incoming]]) -> None:
        self._send = send
        # Leaving the same blocks out again keeps the prefix that newer thinking is signed for, and so that thinking.
        self._refused: TTLCache[str, bool] = TTLCache(100_000, _REMEMBERED_SECONDS)

    async def send(self, outgoing: Outgoing) -> Incoming:
        if outgoing.route not in _ROUTES or outgoing.role == "analyst":
            return await self._send(outgoing)
        if self._refused and b'thinking"' in outgoing.body:
            body = sse.payload_of(outgoing.body.lstrip())
            if known := {name for _, name in _signatures(body) if _key(outgoing, name) in self._refused}:
                outgoing = replace(outgoing, body=dumps(_without_thinking(body, known)))
        incoming = await self._send(outgoing)
        if incoming.status != 400:
            return incoming
        refusal = Whole(400, incoming.headers, await body_of(incoming))
        for mended, dropped in _attempts(outgoing, refusal.body):
            incoming = await self._send(replace(outgoing, body=dumps(mended)))
            if incoming.status == 200:
                log.info("history_mended", thinking_blocks_dropped=len(dropped))
                self._refused.update({_key(outgoing, name): True for name in dropped})
            if incoming.status != 400:
                return incoming
            # The last refusal is the one that the client can do something about.
            refusal = Whole(400, incoming.headers, await body_of(incoming))
        return refusal


def _attempts(outgoing: Outgoing, complaint: bytes) -> Iterator[tuple[Body, set[str]]]:
    """Each is a body to try, and the signatures that it leaves out."""
    body = sse.payload_of(outgoing.body.lstrip())
    messages = as_list(body.get("messages"))
    if outgoing.route == CHAT and b"reasoning_content" in complaint and all(isinstance(m, dict) for m in messages):
        if (filled := with_reasoning_throughout(messages, always=True)) != messages:
            yield body | {"messages": filled}, set()
    elif _BAD_THINKING.search(complaint) and (signatures := _signatures(body)):
        # A bad block voids all that follow it, and none before it.
        first = int(place[1]) if (place := _PLACE.search(complaint)) and outgoing.route != CHAT else 0
        later, every = {name for at, name in signatures if at >= first}, {name for _, name in signatures}
        for dropped in (later, every) if set() < later < every else (every,):
            yield _without_thinking(body, dropped), dropped


def _key(outgoing: Outgoing, signature: str) -> str:
    """What is void after the client's own history may be sound after the view."""
    return digest(outgoing.call.provider_key, outgoing.from_view, signature)


def _signature(block: object) -> str | None:
    fields = as_dict(block)
    return str(fields.get("signature") or fields.get("data")) if fields.get("type") in THINKING else None


def _signatures(body: Body) -> list[tuple[int, str]]:
    """Each with the index of its message."""
    return [
        (at, signature)
        for at, message in enumerate(map(as_dict, as_list(body.get("messages"))))
        for holder in _HOLDERS
        for block in as_list(message.get(holder))
        if (signature := _signature(block))
    ]


def _without_thinking(body: Body, signatures: set[str]) -> Body:
    messages = []
    for message in map(as_dict, body["messages"]):
        kept = {
            holder: [block for block in blocks if _signature(block) not in signatures]
            for holder in _HOLDERS
            if (blocks := as_list(message.get(holder)))
        }
        # A reply that was cut off while thinking has nothing left, and an empty one is refused.
        if kept.get("content") != []:
            messages.append(message | kept)
    return body | {"messages": messages}

"""One request's way to its model, in the format that the client speaks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from givens.core.chat.staged import put_back
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import EVENTS, JSON, Body, Translatable, WireFormat
from givens.formats.bridge import Bridge
from givens.formats.hold_back import HoldBack
from givens.formats.openai_responses.conversation import with_stored_items
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.turn.model import Stream
from givens.service.turn.plan import Bypass, Forward, Plan, Reply
from givens.service.upstream import FormatUnsupportedError, Incoming, Outgoing, Upstream, body_of


@dataclass(frozen=True, slots=True)
class WireAnswer:
    wire: WireFormat
    status: int
    headers: Mapping[str, str]
    body: bytes
    reply: Reply

    def asking(self, text: str) -> "WireAnswer":
        response = self.wire.replace_calls(sse.payload_of(self.body.lstrip()), text)
        return replace(self, body=dumps(response), reply=self.wire.read(response))


class WireStream(HoldBack, Stream):
    def __init__(self, incoming: Incoming, wire: WireFormat, body: Body, *, holds_calls: bool) -> None:
        super().__init__(wire, body, holds_calls=holds_calls)
        self.headers = incoming.headers
        self._incoming, self._chunks, self._exhausted = incoming, incoming.chunks(), False

    async def read(self) -> str | None:
        if self._exhausted:
            return None
        chunk = await anext(self._chunks, None)
        self._exhausted = chunk is None
        return self.feed(chunk)

    async def close(self) -> None:
        await self._incoming.close()


@dataclass(frozen=True, slots=True)
class WireModel:
    upstream: Upstream
    wire: WireFormat
    body: Body
    unchanged: Callable[[str, Call], Outgoing]
    """The client's request as it would go out for that model."""

    async def ask(self, plan: Plan) -> WireAnswer | WireStream:
        incoming = await self._send(plan)
        if incoming.status == 200 and sse.is_stream(incoming.headers):
            return WireStream(
                incoming, self.wire, self.body, holds_calls=isinstance(plan, Forward) and plan.gates_calls
            )
        content = await body_of(incoming)
        read = incoming.status == 200 and not isinstance(plan, Bypass)
        reply = self.wire.read(sse.payload_of(content.lstrip()) if read else {})
        return WireAnswer(self.wire, incoming.status, incoming.headers, content, reply)

    def say(self, text: str) -> WireAnswer:
        return WireAnswer(self.wire, 200, EVENTS if self.body.get("stream") else JSON, *self.wire.say(text, self.body))

    def refuse(self, error: RefusedError) -> WireAnswer:
        return refusal(self.wire, error)

    async def _send(self, plan: Plan) -> Incoming:
        chat = plan.request.chat
        view, route = (plan.prompt.messages, plan.override) if isinstance(plan, Forward) else (None, None)
        if plan.request.policy.staged:
            chat, view = replace(chat, messages=put_back(chat.messages)), view and put_back(view)
        changed = self.wire.rewrite(self.body, chat, view, route)
        outgoing = self.unchanged((route.model if route else None) or chat.model, plan.call)
        raw = dumps(changed) if changed else outgoing.body
        outgoing = replace(outgoing, body=raw, headers={**outgoing.headers, **JSON}, from_view=view is not None)
        if changed and self.wire.keeps_history:
            outgoing = await with_stored_items(self.upstream, outgoing, self.body, chat.messages)
        try:
            return await self.upstream.send(outgoing)
        except FormatUnsupportedError as error:
            if not isinstance(self.wire, Translatable):
                raise
            path = plan.place.ledger.path.values() if isinstance(plan, Forward) else ()
            stored = [message for said in path if said.is_reply for message in said.messages]
            bridge = Bridge(self.upstream, self.wire, self.body, chat, stored, error.claude)
            return await bridge.send(outgoing, view, route)


def refusal(wire: WireFormat, error: RefusedError) -> WireAnswer:
    # The SDKs would repeat some requests that can only fail again.
    advice = {"x-should-retry": "false"} if error.status < 500 and error.status != 429 else {}
    return WireAnswer(wire, error.status, JSON | advice, dumps(wire.error(error)), Reply())

"""One request's way to its model, in the format that the client speaks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from givens.core.chat.messages import Message
from givens.core.chat.staged import put_back
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import EVENTS, JSON, Body, Translatable, WireFormat
from givens.formats.bridge import Bridge
from givens.formats.checks import as_dict, without
from givens.formats.hold_back import HoldBack
from givens.formats.openai_responses.conversation import with_stored_items
from givens.formats.usage import summed
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.turn.model import Answer, Stream
from givens.service.turn.plan import Bypass, Forward, Plan, Reply
from givens.service.upstream import FormatUnsupportedError, Incoming, Outgoing, Upstream, body_of


@dataclass(frozen=True, slots=True)
class WireAnswer:
    wire: WireFormat
    status: int
    headers: Mapping[str, str]
    body: bytes
    reply: Reply
    usage: Mapping[str, Any] = field(default_factory=dict)

    def asking(self, text: str) -> "WireAnswer":
        return self._saying(self.wire.replace_calls(_payload(self), text))

    def counting(self, other: Answer) -> "WireAnswer":
        total = summed(self.usage, other.usage)
        return replace(self, body=dumps(_payload(self) | {"usage": total})) if total else self

    def replaced_by(self, second: Answer) -> "WireAnswer":
        return self._saying(self.wire.replace_reply(_payload(self), _payload(second)))

    def _saying(self, response: Body) -> "WireAnswer":
        return replace(self, body=dumps(response), reply=self.wire.read(response))


def _payload(answer: Answer) -> Body:
    return sse.payload_of(answer.body.lstrip())


class WireStream(HoldBack, Stream):
    def __init__(
        self, incoming: Incoming, wire: WireFormat, body: Body, *, holds_calls: bool, holds_text: bool
    ) -> None:
        super().__init__(wire, body, holds_calls=holds_calls, holds_text=holds_text)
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

    @property
    def can_try_again(self) -> bool:
        return self.wire.can_try_again(self.body)

    async def ask(self, plan: Plan, *, holds_text: bool = False) -> WireAnswer | WireStream:
        incoming = await self._send(plan)
        if incoming.status == 200 and sse.is_stream(incoming.headers):
            holds_calls = isinstance(plan, Forward) and plan.gates_calls
            return WireStream(incoming, self.wire, self.body, holds_calls=holds_calls, holds_text=holds_text)
        content = await body_of(incoming)
        response = sse.payload_of(content.lstrip()) if incoming.status == 200 and not isinstance(plan, Bypass) else {}
        usage = as_dict(response.get("usage"))
        return WireAnswer(self.wire, incoming.status, incoming.headers, content, self.wire.read(response), usage)

    async def ask_again(self, plan: Forward, added: Sequence[Message], *, tools: bool) -> WireAnswer:
        view = [*(plan.prompt.messages or plan.request.chat.messages), *added]
        body = self.body if tools else self.wire.without_tool_use(self.body)
        again = replace(self, body=body, unchanged=self._without_idempotency_key)
        answer = await again.ask(replace(plan, prompt=replace(plan.prompt, messages=view), gates_calls=False))
        if isinstance(answer, WireAnswer):
            return answer
        try:
            while not answer.ended and await answer.read() is not None:
                pass
        finally:
            await answer.close()
        return WireAnswer(self.wire, 200, answer.headers, b"", answer.reply, answer.usage)

    def _without_idempotency_key(self, model: str, call: Call) -> Outgoing:
        """Under the same key, a gateway would give the first reply again."""
        outgoing = self.unchanged(model, call)
        return replace(outgoing, headers=without(dict(outgoing.headers), ("idempotency-key",)))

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

"""Serve the Responses and Messages APIs from a model that speaks only Chat Completions."""

import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace

from givens.core.chat.messages import Message, calls_of
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import EVENTS, JSON, Body, Translatable, Writer
from givens.formats.bridge_request import extras_for, finished
from givens.formats.checks import as_dict, as_list, without
from givens.formats.errors import reason_in
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_chat.reasoning import own_call_fields, own_fields
from givens.formats.openai_chat.stream import ChatStream, text_in
from givens.formats.translation import REASONING, Translation, UncarriedError, seal
from givens.service.errors import RefusedError
from givens.service.turn.model import KEEP_ALIVE_SECONDS
from givens.service.turn.plan import Chat, Reply
from givens.service.upstream import CHAT, Incoming, Outgoing, Upstream, Whole, body_of

_COMPLAINT_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class Bridge:
    """What comes back looks as if the upstream spoke the client's format."""

    upstream: Upstream
    wire: Translatable
    body: Body
    chat: Chat
    stored: Sequence[Message] = ()
    """The session's own copies of the replies so far."""
    claude: bool = False
    """The model is Anthropic's, at a provider such as Bedrock."""

    async def send(
        self, outgoing: Outgoing, view: list[Message] | None = None, route: ModelOverride | None = None
    ) -> Incoming:
        translation = self._translated(view or self.chat.messages)
        request = translation.hints | self.chat.options | translation.options
        request |= {"model": self.chat.model, "messages": translation.messages}
        if self.chat.stream:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        if route:
            request |= route.model_dump(exclude_none=True)
        incoming = await self._ask(outgoing, request, translation.hints)

        output = _Output(self.wire.follow(self.body), translation)
        if incoming.status == 200 and sse.is_stream(incoming.headers):
            return _Converted(incoming, output)
        content = await body_of(incoming)
        if incoming.status != 200:
            return Whole(
                incoming.status,
                {**incoming.headers, **JSON},
                dumps(self.wire.error(_refusal(incoming.status, content))),
            )
        response = sse.payload_of(content.lstrip())
        if not (reply := ChatFormat().read(response)).complete:
            raise RefusedError(502, "upstream_invalid", "The upstream's answer is not a chat completion.")
        choice = response["choices"][0]
        events = output.add(response, choice["message"])
        events += output.close(reply, own_fields(choice["message"]), choice.get("finish_reason"))
        kind, converted = (EVENTS, events) if self.chat.stream else (JSON, dumps(output.writer.whole()))
        return Whole(200, {**incoming.headers, **kind}, converted)

    def _translated(self, messages: list[Message]) -> Translation:
        try:
            translation = self.wire.translate(self.body, messages, claude=self.claude)
            for tool in self.chat.tools:
                if tool.get("type") not in ("function", "custom"):
                    raise UncarriedError(f"tools of type {tool.get('type')}")
        except UncarriedError as error:
            message = f"The model {self.chat.model} is reached through Chat Completions, which cannot carry {error}."
            raise RefusedError(400, "not_supported", message) from None
        translation.messages = finished(
            translation.messages, extras_for(messages, self.stored, self.wire.extras_of), claude=self.claude
        )
        return translation

    async def _ask(self, outgoing: Outgoing, request: Body, hints: Body) -> Incoming:
        """Servers differ in what they take, so a refusal is followed by a simpler request while there is one."""
        sent = {name: value for name, value in outgoing.headers.items() if not name.startswith("anthropic-")}
        path = f"{CHAT}?{outgoing.call.query}" if outgoing.call.query else CHAT
        outgoing = replace(outgoing, path=path, headers=sent | JSON)
        while True:
            incoming = await self.upstream.send(replace(outgoing, body=dumps(request)))
            if incoming.status not in (400, 422):
                return incoming
            refusal = Whole(incoming.status, incoming.headers, await body_of(incoming))
            if (simpler := _simpler(request, hints, refusal.body)) == request:
                return refusal
            request = simpler


def _simpler(request: Body, hints: Body, complaint: bytes) -> Body:
    # Reasoning models insist on the newer name, which many other servers do not know.
    if b"max_completion_tokens" in complaint and "max_tokens" in request:
        return without(request, ("max_tokens",)) | {"max_completion_tokens": request["max_tokens"]}
    # Some refuse any field that they do not know, and the reasoning may be another model's.
    if b"reasoning_content" in complaint:
        return request | {"messages": [without(message, REASONING) for message in request["messages"]]}
    return without(request, [name for name in hints if name.encode() in complaint and name in request] or hints)


class _Output:
    """Text and reasoning go on as they come. Tool calls, whose pieces may be interleaved, go whole at the end."""

    def __init__(self, writer: Writer, translation: Translation) -> None:
        self.writer, self._namespaced = writer, translation.namespaced
        self._field: str | None = None
        self._shown: list[str] = []
        self._sources: list[Body] = []

    def add(self, response: Body, delta: Body) -> bytes:
        """Of a chunk and its delta, or of a whole response and its message."""
        if kind := next((name for name in ("audio", "images") if delta.get(name)), None):
            raise RefusedError(502, "not_supported", f"The reply holds `{kind}`, which only Chat Completions has.")
        # The second is Perplexity's and xAI's, and may come with every chunk.
        cited = [as_dict(as_dict(note).get("url_citation")) for note in as_list(delta.get("annotations"))]
        cited += [{"url": url} for url in as_list(response.get("citations")) if isinstance(url, str) and not cited]
        self._sources += [source for source in cited if source.get("url") and source not in self._sources]
        if thinking := "".join(text_in(as_dict(part).get("thinking")) for part in as_list(delta.get("content"))):
            delta = {REASONING[0]: thinking} | delta
        events = b""
        self._field = self._field or next((name for name in REASONING if delta.get(name)), None)
        if self._field and (thought := delta.get(self._field)) and isinstance(thought, str):
            events = self.writer.think(thought, seal(field=self._field))
            self._shown += [thought] if events else []
        events += self.writer.write(text_in(delta.get("content")))
        return events + self.writer.refuse(refusal) if (refusal := text_in(delta.get("refusal"))) else events

    def close(self, reply: Reply, fields: Body, finish: str | None) -> bytes:
        calls = [self._call(call) for call in calls_of(reply.choices[0])]
        if self._field and fields.get(self._field) == "".join(self._shown):
            fields = without(fields, (self._field,))
        of_calls = {call["id"]: own for call in calls if (own := without(own_call_fields(call), ("namespace",)))}
        # Only a reply with calls must come back whole, and apps expect any other to begin with its text.
        wanted = (fields or of_calls) and (calls or self._shown)
        cited = b"".join(map(self.writer.cite, self._sources))
        return cited + self.writer.close(calls, finish, reply, seal(message=fields, calls=of_calls) if wanted else None)

    def _call(self, call: Body) -> Body:
        call = call | {"id": call.get("id") or f"call_{secrets.token_hex(12)}"}
        kind = "custom" if call.get("custom") else "function"
        if found := self._namespaced.get(str(as_dict(call.get(kind)).get("name"))):
            return call | {"namespace": found[0], kind: call[kind] | {"name": found[1]}}
        return call


class _Converted:
    status = 200

    def __init__(self, incoming: Incoming, output: _Output) -> None:
        self._incoming, self._output = incoming, output
        self.headers: Mapping[str, str] = incoming.headers

    async def chunks(self) -> AsyncIterator[bytes]:
        source, finish, spoke = ChatStream({}), None, time.monotonic()
        async for data in sse.data_in(self._incoming.chunks()):
            payload = sse.payload_of(data)
            if payload.get("error"):
                yield self._output.writer.end_broken(_refusal(502, data))
                return
            source.is_last(data, payload)
            source.feed(payload)
            choices = payload.get("choices")
            choice = as_dict(choices[0]) if choices and isinstance(choices, list) else {}
            finish = choice.get("finish_reason") or finish
            # The pieces of a tool call go out only at the end, and the client must hear something meanwhile.
            events = self._output.add(payload, as_dict(choice.get("delta")))
            if events or time.monotonic() > spoke + KEEP_ALIVE_SECONDS:
                yield events or sse.KEEP_ALIVE
                spoke = time.monotonic()
        if not (reply := source.reply()).complete:
            raise RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")
        yield self._output.close(reply, source.own_fields(), finish)

    async def close(self) -> None:
        await self._incoming.close()


def _refusal(status: int, content: bytes) -> RefusedError:
    reason, code = reason_in(content)
    message = reason[:_COMPLAINT_LENGTH] or f"The upstream answered with status {status}."
    return RefusedError(status, code or "upstream_error", message)

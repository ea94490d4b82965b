"""Serve the Responses and Messages APIs from a model that speaks only Chat Completions."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile

from givens.core.chat.messages import Message, Part, attachments_of, calls_of, is_system, text_of, without_native
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import EVENTS, JSON, Body, WireFormat, Writer
from givens.formats.checks import as_dict
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_chat.stream import ChatStream
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat
from givens.service.upstream import CHAT, Incoming, Outgoing, Upstream, Whole, body_of

_PARTS = ("text", "image_url", "file", "input_audio")
_COMPLAINT_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class Bridge:
    """What comes back looks as if the upstream spoke the client's format."""

    upstream: Upstream
    wire: WireFormat
    body: Body
    chat: Chat

    async def send(
        self, outgoing: Outgoing, view: list[Message] | None = None, route: ModelOverride | None = None
    ) -> Incoming:
        writer, request = self.wire.follow(self.body), self._request(view or self.chat.messages, route)
        assert isinstance(writer, Writer)
        sent = {name: value for name, value in outgoing.headers.items() if not name.startswith("anthropic-")}
        outgoing = replace(outgoing, path=CHAT, headers=sent | JSON)
        incoming = await self.upstream.send(replace(outgoing, body=dumps(request)))
        content = await body_of(incoming) if incoming.status != 200 else None
        # Reasoning models insist on the newer name, which many other servers do not know.
        if content and incoming.status == 400 and b"max_completion_tokens" in content and "max_tokens" in request:
            request["max_completion_tokens"] = request.pop("max_tokens")
            incoming, content = await self.upstream.send(replace(outgoing, body=dumps(request))), None
        if incoming.status == 200 and sse.is_stream(incoming.headers):
            return _Converted(incoming, writer)
        content = await body_of(incoming) if content is None else content
        if incoming.status != 200:
            error = _refusal(incoming.status, sse.payload_of(content.lstrip()))
            return Whole(incoming.status, {**incoming.headers, **JSON}, dumps(self.wire.error(error)))
        response = sse.payload_of(content.lstrip())
        if not (reply := ChatFormat().read(response)).complete:
            raise RefusedError(502, "upstream_invalid", "The upstream's answer is not a chat completion.")
        message, choice = reply.choices[0], response["choices"][0]
        events = writer.write(text_of(message) or str(choice["message"].get("refusal") or ""))
        events += writer.close(calls_of(message), choice.get("finish_reason"), reply)
        kind, converted = (EVENTS, events) if self.chat.stream else (JSON, dumps(writer.whole()))
        return Whole(200, {**incoming.headers, **kind}, converted)

    def _request(self, messages: list[Message], route: ModelOverride | None) -> Body:
        for tool in self.chat.tools:
            if tool.get("type") not in ("function", "custom"):
                raise self._unsupported(f"tools of type {tool.get('type')}")
        # Many chat templates take one system message only, and know no `developer`.
        leading = list(takewhile(is_system, messages))
        system = "\n\n".join(filter(None, map(text_of, leading)))
        rest = [self._plain(message) for message in messages[len(leading) :]]
        request = self.chat.options | {"model": self.chat.model}
        request["messages"] = [{"role": "system", "content": system}, *rest] if system else rest
        if self.chat.stream:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        return request | route.model_dump(exclude_none=True) if route else request

    def _plain(self, message: Message) -> Message:
        plain = without_native(message) | {"role": "system" if is_system(message) else message["role"]}
        if attachments_of(message):
            return plain | {"content": [self._part(part) for part in message["content"]]}
        return plain | {"content": text_of(message)} if isinstance(message.get("content"), list) else plain

    def _part(self, part: Part) -> Part:
        if (source := as_dict(part.get("source"))).get("type") == "text":
            return {"type": "text", "text": source.get("data")}
        if part["type"] not in _PARTS:
            raise self._unsupported(f"this {part['type']}")
        return part

    def _unsupported(self, what: str) -> RefusedError:
        message = f"The model {self.chat.model} is reached through Chat Completions, which cannot carry {what}."
        return RefusedError(400, "not_supported", message)


class _Converted:
    """Text goes on as it comes. Tool calls, whose pieces may be interleaved, go whole at the end."""

    status = 200

    def __init__(self, incoming: Incoming, writer: Writer) -> None:
        self._incoming, self._writer = incoming, writer
        self.headers: Mapping[str, str] = incoming.headers

    async def chunks(self) -> AsyncIterator[bytes]:
        source, finish = ChatStream({}), None
        async for data in sse.data_in(self._incoming.chunks()):
            payload = sse.payload_of(data)
            if payload.get("error"):
                yield self._writer.end_broken(_refusal(502, payload))
                return
            source.is_last(data, payload)
            source.feed(payload)
            choices = payload.get("choices")
            choice = as_dict(choices[0]) if choices and isinstance(choices, list) else {}
            finish, delta = choice.get("finish_reason") or finish, as_dict(choice.get("delta"))
            text = delta.get("content") or delta.get("refusal")
            yield self._writer.write(text if isinstance(text, str) else "")
        if not (reply := source.reply()).complete:
            raise RefusedError(502, "upstream_broke_off", "The upstream's stream ended before the reply did.")
        yield self._writer.close(calls_of(reply.choices[0]), finish, reply)

    async def close(self) -> None:
        await self._incoming.close()


def _refusal(status: int, response: Body) -> RefusedError:
    error = response.get("error") or response
    said = as_dict(error).get("message") or as_dict(error).get("detail") or error
    message = said[:_COMPLAINT_LENGTH] if isinstance(said, str) else f"The upstream answered with status {status}."
    return RefusedError(status, str(as_dict(error).get("code") or "upstream_error"), message)

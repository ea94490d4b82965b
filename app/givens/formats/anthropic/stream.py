"""Follow a streamed message of Anthropic's, and make up events of the same kind."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from givens.core.chat.messages import calls_of
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.anthropic.errors import anthropic_error
from givens.formats.anthropic.request import to_chat, tool_use
from givens.formats.base import Body
from givens.formats.checks import MALFORMED, arguments_of, as_count, as_dict, as_list, is_object
from givens.formats.translation import OWN
from givens.service.errors import RefusedError
from givens.service.turn.plan import Reply

_PIECES = ("text", "thinking", "signature", "partial_json")
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_STOPPED = ("max_tokens", "model_context_window_exceeded", "refusal", "pause_turn")
_STOPS = {"length": "max_tokens", "content_filter": "refusal"}


class MessagesStream:
    def __init__(self, body: Body) -> None:
        self._head: Body = {
            "id": f"msg_givens_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "stop_reason": None,
            "stop_sequence": None,
        }
        self._usage: Body = {"input_tokens": 0, "output_tokens": 0}
        self._blocks: dict[Any, tuple[Body, dict[str, list[str]]]] = {}
        self._started = self._writing = self._done = self._failed = self._refused = False
        self._shows_thinking = as_dict(body.get("thinking")).get("type") not in (None, "disabled")
        self._signature: str | None = None
        """Of the thinking that is being written."""

    @property
    def usage(self) -> Body:
        return self._usage

    def is_last(self, data: bytes, payload: Body) -> bool:
        return payload.get("type") == "message_stop"

    def begins_call(self, payload: Body) -> bool:
        return as_dict(payload.get("content_block")).get("type") == "tool_use"

    def finishes(self, payload: Body) -> bool:
        return payload.get("type") == "message_delta"

    def text_in(self, payload: Body) -> str | None:
        text = as_dict(payload.get("delta")).get("text")
        return text if isinstance(text, str) else "" if _opens_text(payload) else None

    def split(self, payload: Body, at: int) -> tuple[Body, Body]:
        text = payload["delta"]["text"]
        head, tail = (payload | {"delta": payload["delta"] | {"text": piece}} for piece in (text[:at], text[at:]))
        return head, tail

    def feed(self, payload: Body) -> None:
        with suppress(*MALFORMED):
            match payload.get("type"):
                case "message_start":
                    self._started = True
                    self._usage |= as_dict(payload["message"].get("usage"))
                case "content_block_start":
                    self._blocks[payload["index"]] = as_dict(payload["content_block"]), {}
                    self._writing = _opens_text(payload)
                case "content_block_stop":
                    self._writing = False
                case "content_block_delta" if "citation" in payload["delta"]:
                    start, pieces = self._blocks[payload["index"]]
                    cited = [*as_list(start.get("citations")), payload["delta"]["citation"]]
                    self._blocks[payload["index"]] = start | {"citations": cited}, pieces
                case "content_block_delta":
                    for name in _PIECES:
                        if isinstance(piece := payload["delta"].get(name), str):
                            self._blocks[payload["index"]][1].setdefault(name, []).append(piece)
                case "message_delta":
                    self._head["stop_reason"] = payload["delta"].get("stop_reason")
                    self._usage |= {name: n for name, n in as_dict(payload.get("usage")).items() if n is not None}
                case "message_stop":
                    self._done = True
                case "error":
                    self._failed = True

    def reply(self) -> Reply:
        if not (self._blocks or self._done):
            return Reply()
        reply = read_message(self.whole(), complete=self._done and not self._failed)
        # A block's input has to be an object, so it cannot show arguments that do not parse.
        written = {str(start.get("id")): "".join(more.get("partial_json", ())) for start, more in self._blocks.values()}
        for call in (call for message in reply.choices for call in calls_of(message)):
            if _is_broken(written[call["id"]]):
                call["function"]["arguments"] = written[call["id"]]
        return reply

    def whole(self) -> Body:
        content = []
        for start, pieces in self._blocks.values():
            block = start | {name: str(start.get(name) or "") + "".join(parts) for name, parts in pieces.items()}
            if written := block.pop("partial_json", None):
                block["input"] = arguments_of({"arguments": written})
            content.append(block)
        return self._head | {"content": content, "usage": self._usage}

    def think(self, text: str, signature: str) -> bytes:
        if self._writing or not self._shows_thinking:
            return b""
        events = self.write("")
        if self._signature is None:
            self._signature = signature
            events += self._start_block({"type": "thinking", "thinking": "", "signature": ""})
        return events + self._add({"type": "thinking_delta", "thinking": text})

    def write(self, text: str) -> bytes:
        events = b"" if self._started else self._emit("message_start", message=self.whole())
        if text and not self._writing:
            events += self._stop_thinking() + self._start_block({"type": "text", "text": ""})
        return events + self._add({"type": "text_delta", "text": text}) if text else events

    def refuse(self, text: str) -> bytes:
        self._refused = True
        return self.write(text)

    def cite(self, source: Body) -> bytes:
        citation = {"type": "web_search_result_location", "url": source["url"], "title": source.get("title")}
        citation |= {"cited_text": source.get("content") or "", "encrypted_index": OWN}
        return self._add({"type": "citations_delta", "citation": citation}) if self._writing else b""

    def close(self, calls: Sequence[Body], finish: str | None, tokens: Reply, sealed: str | None = None) -> bytes:
        written = (as_dict(call.get("function")).get("arguments") for call in calls)
        if finish != "length" and any(isinstance(text, str) and _is_broken(text) for text in written):
            raise RefusedError(
                502, "upstream_invalid", "The model's tool call has arguments that are not a JSON object."
            )
        finish = "content_filter" if self._refused else finish
        events = self.write("") + (self._stop_block() if self._writing else self._stop_thinking())
        if sealed:
            events += self._start_block({"type": "redacted_thinking", "data": sealed}) + self._stop_block()
        for block in map(tool_use, calls):
            events += self._start_block(block | {"input": {}})
            events += self._add({"type": "input_json_delta", "partial_json": dumps(block["input"]).decode()})
            events += self._stop_block()
        delta = {"stop_reason": _STOPS.get(str(finish), "tool_use" if calls else "end_turn"), "stop_sequence": None}
        usage = {"output_tokens": tokens.completion_tokens or 0}
        # After the upstream's own opening event, the prompt is counted already, with its cached part apart.
        if not any(map(self._usage.get, _INPUT)):
            cached = min(tokens.cached_tokens or 0, tokens.prompt_tokens or 0)
            usage["input_tokens"] = (tokens.prompt_tokens or 0) - cached
            usage |= {"cache_read_input_tokens": cached} if cached else {}
        return events + self._emit("message_delta", delta=delta, usage=usage) + self._emit("message_stop")

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        spoken = any("text" in pieces for _, pieces in self._blocks.values())
        return self.write(f"\n\n{text}" if spoken else text) + self.close((), None, unsent), self.reply()

    def end_broken(self, error: RefusedError) -> bytes:
        return b"" if self._failed else sse.event(anthropic_error(error), "error")

    def _stop_thinking(self) -> bytes:
        signature, self._signature = self._signature, None
        return self._add({"type": "signature_delta", "signature": signature}) + self._stop_block() if signature else b""

    def _start_block(self, block: Body) -> bytes:
        return self._emit("content_block_start", index=len(self._blocks), content_block=block)

    def _add(self, delta: Body) -> bytes:
        return self._emit("content_block_delta", index=len(self._blocks) - 1, delta=delta)

    def _stop_block(self) -> bytes:
        return self._emit("content_block_stop", index=len(self._blocks) - 1)

    def _emit(self, kind: str, **fields: Any) -> bytes:
        self.feed(payload := {"type": kind, **fields})
        return sse.event(payload, kind)


def _is_broken(arguments: str) -> bool:
    return bool(arguments.strip()) and not is_object(arguments)


def _opens_text(payload: Body) -> bool:
    return as_dict(payload.get("content_block")).get("type") == "text"


def read_message(response: Body, *, complete: bool = True) -> Reply:
    try:
        choices = to_chat({"role": "assistant", "content": response.get("content")}, "reply")
    except RefusedError:
        return Reply()
    usage = as_dict(response.get("usage"))
    prompt = sum(as_count(usage.get(name)) or 0 for name in _INPUT) if usage else None
    written, cached = as_count(usage.get("output_tokens")), as_count(usage.get("cache_read_input_tokens"))
    return Reply(
        choices,
        complete,
        None,
        as_count(prompt),
        written,
        cached_tokens=cached,
        stopped=response.get("stop_reason") in _STOPPED,
    )

"""Follow a streamed chat completion, and make up chunks of the same kind."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from givens.core.chat.messages import Message
from givens.formats import sse
from givens.formats.base import Body
from givens.formats.checks import MALFORMED, as_count, as_dict
from givens.formats.errors import openai_error
from givens.formats.openai_chat.reasoning import add_piece, joined, own_call_fields
from givens.service.errors import RefusedError
from givens.service.turn.plan import Reply

DONE = b"data: [DONE]\n\n"


@dataclass(slots=True)
class _Choice:
    text: list[str] = field(default_factory=list)
    calls: dict[Any, dict[str, Any]] = field(default_factory=dict)
    own: dict[str, Any] = field(default_factory=dict)
    finished: bool = False

    def message(self) -> Message:
        message: Message = {"role": "assistant", "content": "".join(self.text) or None}
        if legacy := self.calls.get("function_call"):
            return message | {"function_call": legacy["function"]}
        if not self.calls:
            return message
        reasoning = {name: text for name, text in joined(self.own).items() if name == "reasoning_content"}
        return message | reasoning | {"tool_calls": list(self.calls.values())}

    def add_call(self, index: Any, delta: dict[str, Any]) -> None:
        kind, text = ("custom", "input") if delta.get("custom") else ("function", "arguments")
        call = self.calls.setdefault(index, {"id": "", "type": kind, kind: {"name": "", text: ""}})
        call["id"] = call["id"] or str(delta.get("id") or "")
        call |= own_call_fields(delta)
        function = delta.get(kind) or {}
        call[kind]["name"] = call[kind]["name"] or str(function.get("name") or "")
        call[kind][text] += function.get(text) or ""


class ChatStream:
    def __init__(self, body: Body) -> None:
        self._head = {"id": new_id(), "object": "chat.completion.chunk", "created": int(time.time())}
        self._head["model"] = body.get("model")
        self._wants_usage = bool(as_dict(body.get("stream_options")).get("include_usage"))
        self._count = body.get("n") or 1
        self._choices: dict[int, _Choice] = {}
        self._usage: Any = None
        self._done = self._failed = False

    def is_last(self, data: bytes, payload: Body) -> bool:
        self._done = self._done or data == b"[DONE]"
        return data == b"[DONE]"

    def begins_call(self, payload: Body) -> bool:
        with suppress(*MALFORMED):
            deltas = (as_dict(choice.get("delta")) for choice in payload["choices"])
            return any(delta.get("tool_calls") or delta.get("function_call") for delta in deltas)
        return False

    def feed(self, payload: Body) -> None:
        self._failed = self._failed or bool(payload.get("error"))
        self._usage = payload.get("usage") or self._usage
        with suppress(*MALFORMED):
            if not self._choices and payload["choices"]:
                self._head |= {name: payload[name] for name in ("id", "created", "model") if name in payload}
            for raw in payload["choices"]:
                index = raw.get("index")
                choice = self._choices.setdefault(index if isinstance(index, int) else 0, _Choice())
                choice.finished = choice.finished or bool(raw.get("finish_reason"))
                delta = raw.get("delta") or {}
                if isinstance(delta.get("content"), str):
                    choice.text.append(delta["content"])
                add_piece(choice.own, delta)
                for call in delta.get("tool_calls") or ():
                    # Some servers send each call whole, and leave out its index.
                    choice.add_call(call.get("index", call.get("id") or next(reversed(choice.calls), 0)), call)
                if legacy := delta.get("function_call"):
                    choice.add_call("function_call", {"function": legacy})

    def reply(self) -> Reply:
        choices = [choice for _, choice in sorted(self._choices.items())]
        finished = len(choices) >= self._count and all(choice.finished for choice in choices)
        complete = bool(choices) and not self._failed and (self._done or finished)
        return counted(Reply([choice.message() for choice in choices], complete), self._usage)

    def own_fields(self) -> Body:
        """What the server has added to its first choice."""
        return joined(self._choices[min(self._choices)].own)

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        payloads: list[Body] = []
        unfinished = [index for index in range(self._count) if not self._choices.get(index, _Choice()).finished]
        for index in unfinished or [0]:
            begun = self._choices.get(index)
            content = f"\n\n{text}" if begun and any(begun.text) else text
            for delta, finish in (({"role": "assistant", "content": content}, None), ({}, "stop")):
                choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}
                payloads.append(self._head | {"choices": [choice]})
        usage = usage_of(unsent)
        if self._wants_usage:
            payloads.append(self._head | {"choices": [], "usage": usage})
        for payload in payloads:
            self.feed(payload)
        self._usage = usage
        return b"".join(map(sse.event, payloads)) + DONE, self.reply()

    def end_broken(self, error: RefusedError) -> bytes:
        return b"" if self._failed else sse.event(openai_error(error))


def new_id() -> str:
    return f"chatcmpl-givens-{secrets.token_hex(12)}"


def counted(reply: Reply, usage: Any) -> Reply:
    usage = as_dict(usage)
    # The second name is DeepSeek's.
    cached = as_dict(usage.get("prompt_tokens_details")).get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
    return replace(
        reply,
        prompt_tokens=as_count(usage.get("prompt_tokens")),
        completion_tokens=as_count(usage.get("completion_tokens")),
        cached_tokens=as_count(cached),
    )


def usage_of(reply: Reply) -> Body:
    prompt, completion = reply.prompt_tokens or 0, reply.completion_tokens or 0
    usage: Body = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return usage | {"prompt_tokens_details": {"cached_tokens": reply.cached_tokens}} if reply.cached_tokens else usage

"""Follow a streamed chat completion, and make up chunks of the same kind."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from givens.core.chat.messages import Message
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import Body
from givens.formats.checks import MALFORMED, as_count, as_dict, as_list, is_object, written_tokens
from givens.formats.errors import openai_error
from givens.formats.openai_chat.reasoning import add_piece, joined, own_call_fields
from givens.service.errors import RefusedError
from givens.service.turn.plan import Reply

DONE = b"data: [DONE]\n\n"


@dataclass(slots=True)
class _Choice:
    text: list[str] = field(default_factory=list)
    calls: list[tuple[Any, Body]] = field(default_factory=list)
    """Each with the `index` that it came under."""
    beside: Body = field(default_factory=dict)
    """The pieces of its refusal and images."""
    audio: Any = None
    own: Body = field(default_factory=dict)
    has_role: bool = False
    finished: bool = False

    def message(self) -> Message:
        message: Message = {"role": "assistant", "content": "".join(self.text) or None} | joined(self.beside)
        message |= {"audio": {"id": self.audio}} if self.audio else {}
        if not self.calls:
            return message
        if self.calls[0][0] == "function_call":
            return message | {"function_call": self.calls[0][1]["function"]}
        reasoning = {name: text for name, text in joined(self.own).items() if name == "reasoning_content"}
        return message | reasoning | {"tool_calls": [call for _, call in self.calls]}

    def add(self, delta: Body) -> None:
        self.has_role = self.has_role or bool(delta.get("role"))
        self.text.append(text_in(delta.get("content")))
        self.audio = self.audio or as_dict(delta.get("audio")).get("id")
        for name in ("refusal", "images"):
            if delta.get(name):
                self.beside.setdefault(name, []).append(delta[name])
        add_piece(self.own, delta)
        for call in delta.get("tool_calls") or ():
            self._add_call(call.get("index"), call)
        if legacy := delta.get("function_call"):
            self._add_call("function_call", {"function": legacy})

    def _add_call(self, index: Any, delta: Body) -> None:
        kind, text = ("custom", "input") if delta.get("custom") else ("function", "arguments")
        function, name = delta.get(kind) or {}, str(delta.get("id") or "")
        piece = function.get(text) or ""
        piece = piece if isinstance(piece, str) else dumps(piece).decode()
        # Gemini gives parallel calls one index, and some servers give none, or no id.
        begun = [call for at, call in self.calls if kind in call and index in (at, None)]
        call = next((call for call in reversed(begun) if name and call["id"] == name), begun[-1] if begun else None)
        if call is not None:
            renamed, named = name and call["id"] not in ("", name), function.get("name")
            if (renamed and named) or ((renamed or (named and piece.strip())) and is_object(call[kind][text])):
                call = None
        if call is None:
            call = {"id": "", "type": kind, kind: {"name": "", text: ""}}
            self.calls.append((index, call))
        call["id"] = call["id"] or name
        call |= own_call_fields(delta)
        call[kind]["name"] = call[kind]["name"] or str(function.get("name") or "")
        call[kind][text] += piece


class ChatStream:
    def __init__(self, body: Body) -> None:
        self._head = {"id": new_id(), "object": "chat.completion.chunk", "created": int(time.time())}
        self._head["model"] = body.get("model")
        self._wants_usage = bool(as_dict(body.get("stream_options")).get("include_usage"))
        self._count = body.get("n") or 1
        self._choices: dict[int, _Choice] = {}
        self._usage: Any = None
        self._done = self._failed = self._stopped = False

    @property
    def usage(self) -> Body:
        return as_dict(self._usage)

    def is_last(self, data: bytes, payload: Body) -> bool:
        self._done = self._done or data == b"[DONE]"
        return data == b"[DONE]"

    def begins_call(self, payload: Body) -> bool:
        with suppress(*MALFORMED):
            deltas = (as_dict(choice.get("delta")) for choice in payload["choices"])
            return any(delta.get("tool_calls") or delta.get("function_call") for delta in deltas)
        return False

    def finishes(self, payload: Body) -> bool:
        return any(as_dict(choice).get("finish_reason") for choice in as_list(payload.get("choices")))

    def text_in(self, payload: Body) -> str | None:
        with suppress(*MALFORMED):
            return text_in(payload["choices"][0]["delta"]["content"]) or None
        return None

    def split(self, payload: Body, at: int) -> tuple[Body, Body]:
        choice = payload["choices"][0]
        text = text_in(choice["delta"]["content"])
        head = choice | {"delta": choice["delta"] | {"content": text[:at]}}
        return payload | {"choices": [head]}, payload | {"choices": [_choice({"content": text[at:]})]}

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
                choice.add(raw.get("delta") or {})
                self._stopped = self._stopped or was_stopped(raw.get("finish_reason"), raw.get("delta") or {})

    def reply(self) -> Reply:
        choices = [choice for _, choice in sorted(self._choices.items())]
        finished = len(choices) >= self._count and all(choice.finished for choice in choices)
        complete = bool(choices) and not self._failed and (self._done or finished)
        return counted(Reply([choice.message() for choice in choices], complete, stopped=self._stopped), self._usage)

    def own_fields(self) -> Body:
        """What the server has added to its first choice."""
        return joined(self._choices[min(self._choices)].own)

    def write(self, text: str) -> bytes:
        return self._emit({"content": text}) if text else b""

    def close(self, calls: Sequence[Body], finish: str | None, tokens: Reply, sealed: str | None = None) -> bytes:
        events = self._emit({"tool_calls": [call | {"index": at} for at, call in enumerate(calls)]}) if calls else b""
        events += self._emit({}, finish or ("tool_calls" if calls else "stop"))
        self._usage = usage_of(tokens)
        return (
            events
            + (sse.event(self._head | {"choices": [], "usage": self._usage}) if self._wants_usage else b"")
            + DONE
        )

    def _emit(self, delta: Body, finish: str | None = None) -> bytes:
        opening = {} if self._choices.get(0, _Choice()).has_role else {"role": "assistant"}
        self.feed(payload := self._head | {"choices": [_choice(opening | delta, finish)]})
        return sse.event(payload)

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        payloads: list[Body] = []
        unfinished = [index for index in range(self._count) if not self._choices.get(index, _Choice()).finished]
        for index in unfinished or [0]:
            begun = self._choices.get(index)
            content = f"\n\n{text}" if begun and any(begun.text) else text
            # OpenAI's SDK joins the strings of all deltas, those of the role too.
            role = {} if begun and begun.has_role else {"role": "assistant"}
            for delta, finish in ((role | {"content": content}, None), ({}, "stop")):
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


def text_in(content: Any) -> str:
    """Of a reply or a delta. Mistral gives a list of parts, even in a stream."""
    if isinstance(content, str):
        return content
    texts = (part.get("text") if isinstance(part, dict) else part for part in as_list(content))
    return "".join(text for text in texts if isinstance(text, str))


def _choice(delta: Body, finish: str | None = None) -> Body:
    return {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}


def was_stopped(finish: object, said: Body) -> bool:
    return finish in ("length", "content_filter") or bool(said.get("refusal"))


def new_id() -> str:
    return f"chatcmpl-givens-{secrets.token_hex(12)}"


def counted(reply: Reply, usage: Any) -> Reply:
    usage = as_dict(usage)
    # The second name is DeepSeek's.
    cached = as_dict(usage.get("prompt_tokens_details")).get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
    return replace(
        reply,
        prompt_tokens=as_count(usage.get("prompt_tokens")),
        completion_tokens=written_tokens(usage, "prompt_tokens", "completion_tokens"),
        cached_tokens=as_count(cached),
    )


def usage_of(reply: Reply) -> Body:
    prompt, completion = reply.prompt_tokens or 0, reply.completion_tokens or 0
    usage: Body = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return usage | {"prompt_tokens_details": {"cached_tokens": reply.cached_tokens}} if reply.cached_tokens else usage

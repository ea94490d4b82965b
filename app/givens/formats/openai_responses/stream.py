"""Follow a streamed response of the Responses API, and make up events of the same kind."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from givens.formats import sse
from givens.formats.base import Body, native_of
from givens.formats.checks import MALFORMED, as_count, as_dict, as_list, objects, written_tokens
from givens.formats.errors import openai_error
from givens.formats.openai_responses.items import FORMAT, call_item, reply_of
from givens.formats.translation import OWN
from givens.service.errors import RefusedError
from givens.service.turn.plan import Reply

CALLS = ("function_call", "custom_tool_call")
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesStream:
    def __init__(self, body: Body) -> None:
        self._head: Body = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "model": body.get("model"),
            "error": None,
            "incomplete_details": None,
            "instructions": body.get("instructions"),
            "metadata": body.get("metadata") or {},
            "previous_response_id": body.get("previous_response_id"),
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": None,
        }
        self._items: dict[Any, Body] = {}
        self._text: dict[Any, list[str]] = {}
        """Of the messages that are not finished yet."""
        self._writing: Body | None = None
        self._thinking: tuple[Body, Body, list[str]] | None = None
        """The place, the item and the text so far of the reasoning that is being written."""
        self._refusal: list[str] = []
        self._annotations: list[Body] = []
        self._sequence = 0
        self._started = self._done = self._failed = self._wrote = False

    @property
    def usage(self) -> Body:
        return as_dict(self._head["usage"])

    def is_last(self, data: bytes, payload: Body) -> bool:
        return payload.get("type") in _ENDS

    def begins_call(self, payload: Body) -> bool:
        items = [payload.get("item")]
        with suppress(*MALFORMED):
            items += payload["response"]["output"]
        return any(as_dict(item).get("type") in CALLS for item in items)

    def finishes(self, payload: Body) -> bool:
        return payload.get("type") in _ENDS

    def text_in(self, payload: Body) -> str | None:
        if payload.get("type") == "response.output_text.delta" and isinstance(payload.get("delta"), str):
            return str(payload["delta"])
        return "" if as_dict(payload.get("item")).get("type") == "message" else None

    def split(self, payload: Body, at: int) -> tuple[Body, Body]:
        return payload | {"delta": payload["delta"][:at]}, payload | {"delta": payload["delta"][at:], "logprobs": []}

    def feed(self, payload: Body) -> None:
        kind = payload.get("type")
        self._sequence = (as_count(payload.get("sequence_number")) or self._sequence) + 1
        self._done = self._done or kind in _ENDS
        self._failed = self._failed or kind in ("error", "response.failed")
        with suppress(*MALFORMED):
            if response := as_dict(payload.get("response")):
                self._started = True
                self._head |= response
                # Some servers leave the output out of the last event.
                if self._done and response["output"]:
                    self._items, self._text = dict(enumerate(map(as_dict, response["output"]))), {}
            elif kind in ("response.output_item.added", "response.output_item.done"):
                self._items[payload["output_index"]] = as_dict(payload["item"])
                self._text.pop(payload["output_index"], None)
                self._writing = None
            elif kind == "response.output_text.delta" and isinstance(payload["delta"], str):
                self._text.setdefault(payload["output_index"], []).append(payload["delta"])
                self._writing = {name: payload.get(name, 0) for name in ("item_id", "output_index", "content_index")}

    def reply(self) -> Reply:
        if not (self._items or self._done):
            return Reply()
        reply = read_response(self.whole(), complete=self._done and not self._failed)
        # The provider would restore what it wrote itself under these ids.
        for message in reply.choices if self._wrote else ():
            native_of(message, FORMAT)["own"] = True
        return reply

    def whole(self) -> Body:
        output = [
            item | {"content": [_text_part("".join(self._text[index]))]} if index in self._text else item
            for index, item in self._items.items()
        ]
        return self._head | {"output": output}

    def think(self, text: str, signature: str) -> bytes:
        if self._writing:
            return b""
        events = self.write("")
        if self._thinking is None:
            item, index = reasoning_item(signature), len(self._items)
            self._thinking = {"item_id": item["id"], "output_index": index, "summary_index": 0}, item, []
            events += self._emit("output_item.added", output_index=index, item=item)
            events += self._emit("reasoning_summary_part.added", **self._thinking[0], part=_summary_part(""))
        self._thinking[2].append(text)
        return events + self._emit("reasoning_summary_text.delta", **self._thinking[0], delta=text)

    def write(self, text: str) -> bytes:
        events = b""
        if not self._started:
            events += self._emit("created", response=self.whole()) + self._emit("in_progress", response=self.whole())
        if text and self._writing is None:
            events += self._stop_thinking()
            item, index = text_item(None), len(self._items)
            events += self._emit("output_item.added", output_index=index, item=item)
            self._writing = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events += self._emit("content_part.added", **self._writing, part=_text_part(""))
        if text and self._writing:
            events += self._emit("output_text.delta", **self._writing, delta=text, logprobs=[])
        return events

    def refuse(self, text: str) -> bytes:
        self._refusal.append(text)
        return self.write("")

    def cite(self, source: Body) -> bytes:
        if not (at := self._writing):
            return b""
        span = {name: as_count(source.get(name)) or 0 for name in ("start_index", "end_index")}
        annotation = {"type": "url_citation", "url": source["url"], "title": source.get("title") or ""} | span
        self._annotations.append(annotation)
        place = at | {"annotation_index": len(self._annotations) - 1}
        return self._emit("output_text.annotation.added", **place, annotation=annotation)

    def close(self, calls: Sequence[Body], finish: str | None, tokens: Reply, sealed: str | None = None) -> bytes:
        events = self.write("") + self._stop_thinking()
        if at := self._writing:
            text = "".join(self._text[at["output_index"]])
            events += self._emit("output_text.done", **at, text=text, logprobs=[])
            part = _text_part(text) | {"annotations": self._annotations}
            events += self._finish_part(at, part)
        if self._refusal:
            events += self._write_refusal("".join(self._refusal))
        if sealed:
            place = {"output_index": len(self._items), "item": reasoning_item(sealed)}
            events += self._emit("output_item.added", **place) + self._emit("output_item.done", **place)
        events += b"".join(map(self._call, calls))
        reason = _CUT_SHORT.get(str(finish))
        status = "incomplete" if reason else "completed"
        ending = {"status": status, "incomplete_details": reason and {"reason": reason}, "usage": _usage(tokens)}
        return events + self._emit(status, response=self.whole() | ending)

    def end_with(self, text: str, unsent: Reply) -> tuple[bytes, Reply]:
        spoken = any(item.get("type") == "message" for item in self._items.values())
        return self.write(f"\n\n{text}" if spoken else text) + self.close((), None, unsent), self.reply()

    def end_broken(self, error: RefusedError) -> bytes:
        # The SDK's type has the fields at the top, but it raises only if they are under `error` as well.
        nested = openai_error(error)
        payload = nested["error"] | nested | {"type": "error", "sequence_number": self._sequence}
        return b"" if self._failed else sse.event(payload, "error")

    def _finish_part(self, at: Body, part: Body) -> bytes:
        item = self._items.get(at["output_index"], {}) | text_item("") | {"id": at["item_id"], "content": [part]}
        events = self._emit("content_part.done", **at, part=part)
        return events + self._emit("output_item.done", output_index=at["output_index"], item=item)

    def _write_refusal(self, text: str) -> bytes:
        item = text_item(None)
        at = {"item_id": item["id"], "output_index": len(self._items), "content_index": 0}
        return (
            self._emit("output_item.added", output_index=at["output_index"], item=item)
            + self._emit("content_part.added", **at, part={"type": "refusal", "refusal": ""})
            + self._emit("refusal.delta", **at, delta=text)
            + self._emit("refusal.done", **at, refusal=text)
            + self._finish_part(at, {"type": "refusal", "refusal": text})
        )

    def _stop_thinking(self) -> bytes:
        if self._thinking is None:
            return b""
        (at, item, pieces), self._thinking = self._thinking, None
        part = _summary_part("".join(pieces))
        return (
            self._emit("reasoning_summary_text.done", **at, text=part["text"])
            + self._emit("reasoning_summary_part.done", **at, part=part)
            + self._emit("output_item.done", output_index=at["output_index"], item=item | {"summary": [part]})
        )

    def _call(self, call: Body) -> bytes:
        item = call_item(call) | {"id": new_id("fc")}
        field, stem = (
            ("input", "custom_tool_call_input") if "input" in item else ("arguments", "function_call_arguments")
        )
        index, written = len(self._items), item.get(field) or "{}"
        at = {"item_id": item["id"], "output_index": index}
        return (
            self._emit("output_item.added", output_index=index, item=item | {field: "", "status": "in_progress"})
            + self._emit(f"{stem}.delta", **at, delta=written)
            + self._emit(f"{stem}.done", **at, name=item.get("name"), **{field: written})
            + self._emit("output_item.done", output_index=index, item=item | {field: written, "status": "completed"})
        )

    def _emit(self, kind: str, /, **fields: Any) -> bytes:
        self._wrote = True
        self.feed(payload := {"type": f"response.{kind}", "sequence_number": self._sequence, **fields})
        return sse.event(payload, payload["type"])


def read_response(response: Body, *, complete: bool) -> Reply:
    try:
        items = objects(response.get("output"), "output")
        message = reply_of(items, "output")
    except RefusedError:
        return Reply()
    usage, name = as_dict(response.get("usage")), response.get("id")
    tokens = as_count(usage.get("input_tokens")), written_tokens(usage, "input_tokens", "output_tokens")
    parts = tuple(item["id"] for item in items if isinstance(item.get("id"), str))
    cached = as_count(as_dict(usage.get("input_tokens_details")).get("cached_tokens"))
    refused = any(as_dict(part).get("type") == "refusal" for item in items for part in as_list(item.get("content")))
    stopped = refused or response.get("status") == "incomplete"
    return Reply([message], complete, name if isinstance(name, str) else None, *tokens, parts, cached, stopped)


def text_item(text: str | None) -> Body:
    """With None, as it stands before its text has come."""
    status, content = ("in_progress", []) if text is None else ("completed", [_text_part(text)])
    return {"id": new_id("msg"), "type": "message", "role": "assistant", "status": status, "content": content}


def new_id(prefix: str) -> str:
    return f"{prefix}{OWN}{secrets.token_hex(12)}"


def _text_part(text: str) -> Body:
    return {"type": "output_text", "text": text, "annotations": []}


def _summary_part(text: str) -> Body:
    return {"type": "summary_text", "text": text}


def reasoning_item(sealed: str) -> Body:
    return {"id": new_id("rs"), "type": "reasoning", "summary": [], "encrypted_content": sealed}


def _usage(reply: Reply) -> Body:
    prompt, completion = reply.prompt_tokens or 0, reply.completion_tokens or 0
    return {
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens or 0, "cache_write_tokens": 0},
        "output_tokens": completion,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + completion,
    }

"""One chat completion: from a request to a job, and from the job's tokens to OpenAI's response shapes."""

import itertools
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from givens.llm.local.architecture import Architecture
from givens.llm.local.errors import RequestError
from givens.llm.local.job import Job
from givens.llm.local.request import ChatRequest, FunctionCall
from givens.llm.local.text import Codec
from givens.llm.local.tool_calls import OPEN, call_schema, split_calls

TOOL_MODEL = "HuggingFaceTB/SmolLM3-3B"


class Completion:
    def __init__(self, request: ChatRequest, model: str, codec: Codec, architecture: Architecture) -> None:
        if request.uses_tools and not codec.template.has_tools:
            raise RequestError(
                f"{model} does not support tools. {TOOL_MODEL} does.", param="tools", code="unsupported_parameter"
            )
        self._opening = f"{OPEN}\n" if request.forced_functions else ""
        prompt = codec.encode(request.messages, request.offered_tools, self._opening)
        self.job = _job(request, prompt, architecture.max_position_embeddings)
        self._request = request
        self._codec = codec
        self._end_token = architecture.eos_token_id
        self._identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._generated = 0
        self._finish_reason = "length"

    async def whole(self) -> dict[str, Any]:
        parts = [part async for part in self._parts()]
        text = "".join(part for part in parts if isinstance(part, str))
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if calls := [_tool_call(part) for part in parts if isinstance(part, FunctionCall)]:
            message |= {"content": text or None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "logprobs": self._logprobs(), "finish_reason": self._finish_reason}
        return {**self._identity, "object": "chat.completion", "choices": [choice], "usage": self._usage()}

    async def chunks(self) -> AsyncIterator[dict[str, Any]]:
        # The role rides on the first delta, so that a job the engine refuses fails before anything is sent.
        opening = {"role": "assistant"}
        places = itertools.count()
        async for part in self._parts():
            if isinstance(part, str):
                yield self._chunk({**opening, "content": part})
            else:
                yield self._chunk({**opening, "tool_calls": [{"index": next(places), **_tool_call(part)}]})
            opening = {}
        yield self._chunk(opening, logprobs=self._logprobs(), finish_reason=self._finish_reason)
        if self._request.stream_options and self._request.stream_options.include_usage:
            yield {**self._chunk({}), "choices": [], "usage": self._usage()}

    async def _parts(self) -> AsyncIterator[str | FunctionCall]:
        # Under a response format, the tags could only be part of a JSON string.
        if not (self._opening or (self._request.offered_tools and self._request.output_schema is None)):
            async for text in self._text():
                if text:
                    yield text
            return
        called = False
        async for part in split_calls(self._text(), self._opening):
            yield part
            called = called or isinstance(part, FunctionCall)
            if called and self._request.parallel_tool_calls is False:
                self._finish_reason = "stop"
                break
        if called and self._finish_reason == "stop":
            self._finish_reason = "tool_calls"

    async def _text(self) -> AsyncIterator[str]:
        reader = self._codec.reader(self._request.stops)
        async for token in self.job.tokens():
            self._generated += 1
            yield reader.read(token)
            if reader.stopped or token == self._end_token:
                self._finish_reason = "stop"
                break
        if self._generated < self.job.max_tokens:
            self._finish_reason = "stop"
        yield reader.held

    def _chunk(self, delta: dict[str, Any], **ending: Any) -> dict[str, Any]:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None, **ending}
        return {**self._identity, "object": "chat.completion.chunk", "choices": [choice]}

    def _usage(self) -> dict[str, int]:
        prompt = len(self.job.prompt)
        return {"prompt_tokens": prompt, "completion_tokens": self._generated, "total_tokens": prompt + self._generated}

    def _logprobs(self) -> dict[str, Any] | None:
        if not self.job.ranking:
            return None
        spelled = [(self._codec.spell(token), logprob) for token, logprob in self.job.ranking]
        # A token that is part of a character has no spelling to take bytes from.
        entries = [
            {"token": text, "logprob": logprob, "bytes": None if "\ufffd" in text else list(text.encode())}
            for text, logprob in spelled
        ]
        return {"content": [{**entries[0], "top_logprobs": entries[: self._request.top_logprobs or 0]}]}


def _tool_call(call: FunctionCall) -> dict[str, Any]:
    return {"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": call.model_dump()}


def _job(request: ChatRequest, prompt: list[int], window: int) -> Job:
    if len(prompt) >= window:
        raise RequestError(
            f"This model's maximum context length is {window} tokens, and the messages take {len(prompt)}.",
            param="messages",
            code="context_length_exceeded",
        )
    return Job(
        prompt=prompt,
        max_tokens=min(request.token_limit, window - len(prompt)),
        temperature=request.temperature or 0,
        top_p=1 if request.top_p is None else request.top_p,
        seed=request.seed,
        schema=call_schema(request.forced_functions) if request.forced_functions else request.output_schema,
        rank=(request.top_logprobs or 1) if request.logprobs else 0,
    )

"""One chat completion: from a request to a job, and from the job's tokens to OpenAI's response shapes."""

import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from givens.llm.local.architecture import Architecture
from givens.llm.local.errors import RequestError
from givens.llm.local.job import Job
from givens.llm.local.request import ChatRequest
from givens.llm.local.text import Codec


class Completion:
    def __init__(self, request: ChatRequest, model: str, codec: Codec, architecture: Architecture) -> None:
        self.job = _job(request, codec.encode(request.messages), architecture.max_position_embeddings)
        self._request = request
        self._codec = codec
        self._end_token = architecture.eos_token_id
        self._identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._generated = 0
        self._finish_reason = "length"

    async def whole(self) -> dict[str, Any]:
        message = {"role": "assistant", "content": "".join([text async for text in self._text()])}
        choice = {"index": 0, "message": message, "logprobs": self._logprobs(), "finish_reason": self._finish_reason}
        return {**self._identity, "object": "chat.completion", "choices": [choice], "usage": self._usage()}

    async def chunks(self) -> AsyncIterator[dict[str, Any]]:
        # The role rides on the first delta, so that a job the engine refuses fails before anything is sent.
        opening = {"role": "assistant"}
        async for text in self._text():
            if text:
                yield self._chunk({**opening, "content": text})
                opening = {}
        yield self._chunk(opening, logprobs=self._logprobs(), finish_reason=self._finish_reason)
        if self._request.stream_options and self._request.stream_options.include_usage:
            yield {**self._chunk({}), "choices": [], "usage": self._usage()}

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

    def _chunk(self, delta: dict[str, str], **ending: Any) -> dict[str, Any]:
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
        schema=request.output_schema,
        rank=(request.top_logprobs or 1) if request.logprobs else 0,
    )

"""Givens as a provider inside LiteLLM, with no second hop. In the configuration of LiteLLM's proxy:

model_list:
  - model_name: chat
    litellm_params: {model: givens/gpt-4o-mini, api_key: os.environ/OPENAI_API_KEY}
litellm_settings:
  custom_provider_map:
    - {provider: givens, custom_handler: givens.litellm.provider}

A deployment's `api_base` is the upstream. Every other setting comes from `GIVENS_…` or the file in `GIVENS_CONFIG`.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from threading import Lock
from typing import Any

from litellm.llms.custom_llm import CustomLLM, CustomLLMError
from litellm.types.utils import GenericStreamingChunk, ModelResponse, ModelResponseStream
from openai.types.chat import ChatCompletionChunk

from givens.library.blocking import Givens
from givens.library.client import AsyncGivens
from givens.library.replies import Completion
from givens.service.errors import RefusedError

_LITELLMS_OWN = ("stream", "max_retries", "extra_headers")


class GivensLLM(CustomLLM):
    """Takes any setting as a keyword. The sessions of different LiteLLM keys never meet."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings, self._lock = settings, Lock()
        self._blocking: dict[str | None, Givens] = {}
        self._async: dict[tuple[str | None, asyncio.AbstractEventLoop], AsyncGivens] = {}

    async def acompletion(self, *_: Any, **call: Any) -> ModelResponse:
        with _as_litellm_error():
            return _response(await self._on_this_loop(call).complete(stream=False, **_arguments(call)))

    async def astreaming(self, *_: Any, **call: Any) -> AsyncIterator[Any]:  # type: ignore[override]
        with _as_litellm_error():
            async with await self._on_this_loop(call).complete(stream=True, **_arguments(call)) as stream:
                async for chunk in stream:
                    yield _chunk(chunk)

    def completion(self, *_: Any, **call: Any) -> ModelResponse:
        with _as_litellm_error():
            return _response(self._in_a_thread(call).complete(stream=False, **_arguments(call)))

    def streaming(self, *_: Any, **call: Any) -> Iterator[Any]:
        with _as_litellm_error(), self._in_a_thread(call).complete(stream=True, **_arguments(call)) as stream:
            yield from map(_chunk, stream)

    def _on_this_loop(self, call: dict[str, Any]) -> AsyncGivens:
        key = call["api_base"], asyncio.get_running_loop()
        if key not in self._async:
            self._async[key] = AsyncGivens(**self._settings_for(call))
        return self._async[key]

    def _in_a_thread(self, call: dict[str, Any]) -> Givens:
        with self._lock:
            if call["api_base"] not in self._blocking:
                self._blocking[call["api_base"]] = Givens(**self._settings_for(call))
            return self._blocking[call["api_base"]]

    def _settings_for(self, call: dict[str, Any]) -> dict[str, Any]:
        return self._settings | ({"upstream": call["api_base"]} if call["api_base"] else {})


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    params = call["litellm_params"] or {}
    # LiteLLM's proxy writes the key's hash into one of these, by route. The other may be the client's own.
    both = [params.get(name) or {} for name in ("metadata", "litellm_metadata")]
    keys = sorted({str(each["user_api_key_hash"]) for each in both if each.get("user_api_key_hash")})
    metadata = both[0] | both[1]
    headers = {name.lower(): value for name, value in (metadata.get("headers") or {}).items()}
    options = {name: value for name, value in call["optional_params"].items() if name not in _LITELLMS_OWN}
    options |= options.pop("extra_body", None) or {}
    if call["optional_params"].get("stream"):
        # LiteLLM tracks a key's spending by it.
        options["stream_options"] = {"include_usage": True}
    return {
        "model": call["model"],
        "messages": call["messages"],
        "api_key": call["api_key"],
        "owner": " ".join(keys) or None,
        "session": headers.get("x-session-id") or headers.get("x-litellm-session-id") or metadata.get("session_id"),
        "profile": headers.get("x-givens-profile"),
        "mode": headers.get("x-givens-mode"),
        "proceed": headers.get("x-givens-proceed", "").lower() == "true",
        "extra_body": {name: value for name, value in options.items() if name not in ("model", "messages", "stream")},
    }


def _response(completion: Completion) -> ModelResponse:
    return ModelResponse(**completion.model_dump(exclude_unset=True) | {"givens": asdict(completion.givens)})


def _chunk(chunk: ChatCompletionChunk) -> ModelResponseStream | GenericStreamingChunk:
    """After the finish reason, LiteLLM takes usage only in its generic form."""
    if chunk.usage and not chunk.choices:
        usage: Any = chunk.usage.to_dict()
        return GenericStreamingChunk(text="", is_finished=False, finish_reason="", usage=usage)
    return ModelResponseStream(**chunk.to_dict())  # type: ignore[arg-type]


@contextmanager
def _as_litellm_error() -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise CustomLLMError(error.status, str(error)) from error


provider = GivensLLM()

"""Givens as a provider inside LiteLLM, with no second hop. `docs/clients.md` has the configuration.

A deployment's `api_base` is the upstream. Every other setting comes from `GIVENS_…` or the file in `GIVENS_CONFIG`.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from threading import Lock
from typing import Any

import litellm
from litellm.llms.custom_llm import CustomLLM, CustomLLMError
from litellm.types.utils import GenericStreamingChunk, ModelResponse, ModelResponseStream
from openai.types.chat import ChatCompletionChunk

from givens.library.blocking import Givens
from givens.library.client import AsyncGivens
from givens.library.replies import Completion
from givens.service.errors import RefusedError
from givens.settings import Settings, load_settings
from givens.settings.requests import session_id_of

_LITELLMS_OWN = ("stream", "max_retries", "extra_headers")
_PRICE = "input_cost_per_token"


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
        with self._lock:
            if key not in self._async:
                self._async = {other: givens for other, givens in self._async.items() if not other[1].is_closed()}
                self._async[key] = AsyncGivens(self._settings_for(call))
            return self._async[key]

    def _in_a_thread(self, call: dict[str, Any]) -> Givens:
        with self._lock:
            if call["api_base"] not in self._blocking:
                self._blocking[call["api_base"]] = Givens(self._settings_for(call))
            return self._blocking[call["api_base"]]

    def _settings_for(self, call: dict[str, Any]) -> Settings:
        settings = load_settings(**self._settings | ({"upstream": call["api_base"]} if call["api_base"] else {}))
        # LiteLLM retries too, and the two counts would multiply.
        return settings if "retries" in settings.model_fields_set else settings.model_copy(update={"retries": 0})


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    _register_price(call["model"])
    params = call["litellm_params"] or {}
    # LiteLLM's proxy writes the key's hash into one of these, by route. The other may be the client's own.
    both = [params.get(name) or {} for name in ("metadata", "litellm_metadata")]
    keys = sorted({str(each["user_api_key_hash"]) for each in both if each.get("user_api_key_hash")})
    metadata, body = both[0] | both[1], (params.get("proxy_server_request") or {}).get("body") or {}
    headers = {name.lower(): value for name, value in (metadata.get("headers") or {}).items()}
    return {
        "model": call["model"],
        "messages": call["messages"],
        "api_key": call["api_key"],
        "owner": " ".join(keys) or None,
        "session": session_id_of(headers, body) or metadata.get("session_id"),
        "timeout": call["timeout"],
        "extra_headers": call["headers"] | {name: headers[name] for name in headers if name.startswith("x-givens-")},
        "extra_body": _options(call),
    }


def _options(call: dict[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in call["optional_params"].items() if name not in _LITELLMS_OWN}
    # LiteLLM renames it for every custom provider, and reasoning models refuse the other name.
    if limit := call["logging_obj"].model_call_details.get("max_completion_tokens"):
        options.pop("max_tokens", None)
        options["max_completion_tokens"] = limit
    options |= options.pop("extra_body", None) or {}
    if call["optional_params"].get("stream"):
        # LiteLLM tracks a key's spending by it.
        options["stream_options"] = {"include_usage": True}
    return {name: value for name, value in options.items() if name not in ("model", "messages", "stream")}


def _register_price(model: str) -> None:
    """Or LiteLLM would count the call as free, against every budget."""
    listed = litellm.model_cost.get(model) or litellm.model_cost.get(model.partition("/")[2], {})
    # Its router lists each deployment, at no price.
    if listed.get(_PRICE) and not litellm.model_cost.get(f"givens/{model}", {}).get(_PRICE):
        litellm.register_model({f"givens/{model}": listed | {"litellm_provider": "givens"}})


def _response(completion: Completion) -> ModelResponse:
    response = ModelResponse(**completion.model_dump(exclude_unset=True) | {"givens": asdict(completion.givens)})
    response._hidden_params["additional_headers"] = completion.givens.headers
    return response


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
        refusal: Any = CustomLLMError(error.status, str(error))
        # Its router reads `retry-after` there.
        refusal.headers = error.headers
        raise refusal from error


provider = GivensLLM()

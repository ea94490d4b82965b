"""Chat Completions for providers that are not OpenAI-compatible, through LiteLLM."""

import asyncio
import os
import warnings
from collections.abc import AsyncIterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any

from yarl import URL

from givens.core.text.jsontext import dumps, loads
from givens.formats.checks import present, without
from givens.formats.errors import openai_error
from givens.llm.targets import ANTHROPIC, Target
from givens.service.errors import RefusedError
from givens.service.upstream import ACCOUNT_HEADERS, Incoming, Outgoing, Whole

# LiteLLM takes its address, its key and much else as keyword arguments, so a client's body is never passed whole.
_ALLOWED = frozenset({
    "messages", "stream", "stream_options", "temperature", "top_p", "n", "stop", "seed", "max_tokens",
    "max_completion_tokens", "presence_penalty", "frequency_penalty", "logprobs", "top_logprobs", "response_format",
    "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "reasoning_effort", "thinking",
    "top_k", "verbosity", "logit_bias", "web_search_options", "modalities", "audio", "store", "context_management",
})  # fmt: skip
# These change no answer, so each is left out for a provider that has no place for it.
_HINTS = ("user", "safety_identifier", "service_tier", "prediction", "prompt_cache_key", "prompt_cache_retention")
_LABELS = ("metadata", "prompt_cache_options")
_AS_IF_UNSET = {
    "n": 1, "top_p": 1, "temperature": 1, "presence_penalty": 0, "frequency_penalty": 0, "logprobs": False,
    "store": False, "parallel_tool_calls": True, "modalities": ["text"], "logit_bias": {}, "stop": [], "tools": [],
    "response_format": {"type": "text"},
}  # fmt: skip
# LiteLLM accepts some of these for a provider, and then sends nothing for them.
_MUST_SHOW = ("n", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "response_format")
# Their bodies are OpenAI's, so a field of their own can be added as it is.
_COMPATIBLE = ("openai", "azure", "openrouter", "mistral")
_ANTHROPIC_ACCOUNT = tuple(name for name in ACCOUNT_HEADERS if name.startswith("anthropic-"))
_NO_KEY = "none"
_JSON = {"content-type": "application/json"}


@dataclass(slots=True)
class _Translated:
    status: int
    headers: Mapping[str, str]
    body: bytes
    rest: Any

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.body
        try:
            async for chunk in self.rest:
                yield _event(chunk)
        except Exception as error:
            raise RefusedError(502, "upstream_broke_off", "The provider broke off its reply.") from error
        yield b"data: [DONE]\n\n"

    async def close(self) -> None:
        await self.rest.aclose()


async def send(target: Target, outgoing: Outgoing, seconds: float) -> Incoming:
    if not (body := _object(outgoing.body)):
        raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
    # LiteLLM would call such a tool's server itself.
    tools = body.get("tools")
    if isinstance(tools, list) and any(not isinstance(tool, dict) or tool.get("type") != "function" for tool in tools):
        raise RefusedError(400, "not_supported", f"The model {outgoing.model} takes only function tools.", "tools")
    litellm = await _loaded()
    try:
        fields = _fields(litellm, target, present(without(body, ("model", "session_id"))))
    except RefusedError as error:
        # As a server's own refusal, after which the analyst and the bridges try a simpler request.
        return Whole(400, _JSON, dumps(openai_error(error)))
    try:
        response = await litellm.acompletion(
            model=f"{target.provider}/{target.model or body.get('model')}",
            custom_llm_provider=target.provider,
            api_base=target.url and (f"{target.url}/messages" if target.provider == "anthropic" else target.url),
            # Given no key, it would send the one in the provider's usual variable, whatever the address.
            api_key=target.key or (_NO_KEY if target.url and not target.is_cloud else None),
            timeout=seconds,
            max_retries=0,
            num_retries=0,
            drop_params=False,
            **fields,
            **_provider_options(target, outgoing),
        )
        if not fields.get("stream"):
            return Whole(200, _JSON, dumps(response.model_dump(mode="json", exclude_none=False)))
        # Some providers are only called once the first chunk is asked for, and its failure needs a status.
        return _Translated(200, {"content-type": "text/event-stream"}, _event(await anext(response)), response)
    except Exception as error:
        return _refusal(error, target)


def _fields(litellm: Any, target: Target, body: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM's arguments. Raises RefusedError for a field that matters, and would not reach the provider."""
    compatible = target.provider in (*_COMPATIBLE, *litellm.openai_compatible_providers)
    fields: dict[str, Any] = {}
    for name, value in body.items():
        known = name in _ALLOWED or name in _HINTS
        if known and (name in ("messages", "stream", "stream_options") or _is_sent(litellm, target, name, value)):
            fields[name] = value
        elif compatible and not known:
            fields.setdefault("extra_body", {})[name] = value
        elif name not in (*_HINTS, *_LABELS) and value != _AS_IF_UNSET.get(name):
            message = f"This model is reached through LiteLLM, which cannot carry this `{name}` to it."
            raise RefusedError(400, "not_supported", message, name)
    return fields


def _is_sent(litellm: Any, target: Target, name: str, value: Any) -> bool:
    def sent(**field: Any) -> dict[str, Any]:
        mapped = litellm.get_optional_params(target.model, custom_llm_provider=target.provider, **deepcopy(field))
        return without(mapped, ("json_mode",))

    try:
        mapped = sent(**{name: value})
        return name not in _MUST_SHOW or mapped != sent()
    except litellm.UnsupportedParamsError:
        return False
    except Exception:
        # The call itself will say what is wrong with the value.
        return True


def _provider_options(target: Target, outgoing: Outgoing) -> dict[str, Any]:
    provider, caller = target.provider or "", outgoing.call.caller
    if provider == "anthropic":
        headers = {name: value for name, value in outgoing.headers.items() if name in _ANTHROPIC_ACCOUNT}
        # Under the name in lower case, LiteLLM drops each beta that it has not heard of.
        if "anthropic-beta" in headers:
            headers["Anthropic-Beta"] = headers.pop("anthropic-beta")
        # A gateway in Anthropic's format may know only the header that its client uses.
        if caller and caller.key_header == "authorization" and not target.own_key and target.url != ANTHROPIC:
            headers["authorization"] = f"Bearer {target.key}"
        return present({"extra_headers": headers or None})
    if provider.startswith("azure"):
        return present({"api_version": URL(f"/{outgoing.path}").query.get("api-version")})
    if provider.startswith("vertex_ai"):
        return present({"vertex_location": target.region, "vertex_project": target.project})
    return present({"aws_region_name": target.region}) if target.is_cloud else {}


def _object(raw: bytes) -> dict[str, Any]:
    try:
        body = loads(raw)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _event(chunk: Any) -> bytes:
    return b"data: " + dumps(chunk.model_dump(mode="json", exclude_none=True)) + b"\n\n"


def _refusal(error: Exception, target: Target) -> Incoming:
    status = getattr(error, "status_code", None)
    message = str(error).partition("\nTraceback")[0].strip()
    message = message.replace(target.key, "[key]") if target.key else message
    headers = getattr(error, "litellm_response_headers", None) or {}
    limits = {name.lower(): value for name, value in headers.items() if "retry" in name or "ratelimit" in name}
    body = {"error": {"message": message, "type": "upstream_error", "param": None, "code": None}}
    return Whole(status if isinstance(status, int) and status >= 400 else 502, _JSON | limits, dumps(body))


async def _loaded() -> Any:
    return _litellm() if _litellm.cache_info().currsize else await asyncio.to_thread(_litellm)


@cache
def _litellm() -> Any:
    """It takes seconds to import, and would call the network while it does."""
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION")
    # For some providers it would download an image from any address that a client names.
    os.environ.setdefault("MAX_IMAGE_URL_DOWNLOAD_SIZE_MB", "0")
    # Its types set off these warnings, of which the second quotes the reply.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier|Pydantic serializer warnings", UserWarning)
    import litellm

    litellm.suppress_debug_info = True
    return litellm

"""Chat Completions for providers that are not OpenAI-compatible, through LiteLLM."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from givens.core.jsontext import dumps, loads
from givens.llm.targets import Target
from givens.service.errors import RefusedError
from givens.service.upstream import Incoming, Outgoing

# LiteLLM takes its address, its key and much else as keyword arguments, so a client's body is never passed whole.
_ALLOWED = frozenset({
    "messages", "stream", "stream_options", "temperature", "top_p", "n", "stop", "seed", "max_tokens",
    "max_completion_tokens", "presence_penalty", "frequency_penalty", "logprobs", "top_logprobs", "response_format",
    "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "reasoning_effort", "thinking", "user",
})  # fmt: skip
_JSON = {"content-type": "application/json"}


@dataclass(slots=True)
class _Translated:
    status: int
    headers: Mapping[str, str]
    body: bytes
    rest: Any = None

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.body
        if self.rest is None:
            return
        try:
            async for chunk in self.rest:
                yield _event(chunk)
        except Exception as error:
            raise RefusedError(502, "upstream_broke_off", "The provider broke off its reply.") from error
        yield b"data: [DONE]\n\n"

    async def close(self) -> None:
        if self.rest is not None:
            await self.rest.aclose()


async def send(target: Target, outgoing: Outgoing, seconds: float) -> Incoming:
    if outgoing.path != "chat/completions":
        raise RefusedError(404, "not_supported", f"The model {outgoing.model} has no /v1/{outgoing.path}.")
    litellm = await asyncio.to_thread(_litellm)
    fields = {name: value for name, value in loads(outgoing.body).items() if name in _ALLOWED}
    try:
        response = await litellm.acompletion(
            model=f"{target.provider}/{target.model}",
            api_base=target.url,
            api_key=target.key,
            timeout=seconds,
            max_retries=0,
            num_retries=0,
            drop_params=True,
            **fields,
        )
        if not fields.get("stream"):
            return _Translated(200, _JSON, dumps(response.model_dump(mode="json", exclude_none=False)))
        # Some providers are only called once the first chunk is asked for, and its failure needs a status.
        return _Translated(200, {"content-type": "text/event-stream"}, _event(await anext(response)), response)
    except Exception as error:
        return _refusal(error, target)


def _event(chunk: Any) -> bytes:
    return b"data: " + dumps(chunk.model_dump(mode="json", exclude_none=True)) + b"\n\n"


def _refusal(error: Exception, target: Target) -> Incoming:
    status = getattr(error, "status_code", None)
    message = str(error).partition("\nTraceback")[0].strip()
    message = message.replace(target.key, "[key]") if target.key else message
    headers = getattr(error, "litellm_response_headers", None) or {}
    limits = {name.lower(): value for name, value in headers.items() if "retry" in name or "ratelimit" in name}
    body = {"error": {"message": message, "type": "upstream_error", "param": None, "code": None}}
    return _Translated(status if isinstance(status, int) and status >= 400 else 502, _JSON | limits, dumps(body))


@cache
def _litellm() -> Any:
    """It takes seconds to import, and would call the network while it does."""
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm

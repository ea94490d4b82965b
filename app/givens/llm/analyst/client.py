"""Put a request to the analyst's model, and learn what its server accepts."""

from dataclasses import dataclass, replace
from typing import Any

from cachetools import TTLCache

from givens.core.chat.messages import Message, spoken_text
from givens.llm.completions import Completions, RejectedError
from givens.service.errors import AnalystError, RefusedError
from givens.service.ports import Call

_FORMATS = ("json_schema", "json_object", "text")
_SAMPLING = ("temperature", "max_tokens")
# What was learned from one odd refusal should not last for ever.
_REMEMBERED_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class _Dialect:
    format: int = 0
    sampling: bool = True
    """Reasoning models refuse a temperature and `max_tokens`, or spend all of it on thinking."""
    logprobs: bool = True


class AnalystClient:
    def __init__(self, completions: Completions, model: str | None, effort: str | None = None) -> None:
        self._completions, self._model, self._effort = completions, model, effort
        self._dialects: TTLCache[str, _Dialect] = TTLCache(1000, _REMEMBERED_SECONDS)

    async def ask(
        self,
        messages: list[Message],
        call: Call,
        max_tokens: int,
        *,
        schema: dict[str, Any] | None = None,
        logprobs: bool = False,
    ) -> dict[str, Any]:
        """The reply's first choice."""
        model = call.analyst_model = self._model or call.model
        dialect = known = self._dialects.get(model, _Dialect())
        while True:
            body = {"model": model, "messages": messages} | _fields(dialect, max_tokens, schema, logprobs=logprobs)
            try:
                choice = await self._completions.choice(body, call, "analyst")
            except RejectedError as error:
                simpler = _simpler(dialect, body, error.complaint) if error.upstream_status in (400, 422, 501) else None
                if simpler is None:
                    raise AnalystError("unavailable", str(error)) from error
                dialect = simpler
                continue
            except RefusedError as error:
                raise AnalystError(
                    "invalid" if error.code == "upstream_invalid" else "unavailable", str(error)
                ) from error
            only_thought = choice.get("finish_reason") == "length" and not spoken_text(choice["message"])
            if only_thought and dialect.sampling and not choice.get("logprobs"):
                dialect = replace(dialect, sampling=False)
                continue
            if dialect != known:
                self._dialects[model] = dialect
            return choice


def _fields(dialect: _Dialect, max_tokens: int, schema: dict[str, Any] | None, *, logprobs: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"temperature": 0, "max_tokens": max_tokens} if dialect.sampling else {}
    if logprobs and dialect.logprobs:
        fields |= {"logprobs": True, "top_logprobs": 20}
    if schema and _FORMATS[dialect.format] == "json_schema":
        strict = {"name": schema["title"], "strict": True, "schema": schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": strict}
    elif schema and _FORMATS[dialect.format] == "json_object":
        fields["response_format"] = {"type": "json_object"}
    return fields


def _simpler(dialect: _Dialect, body: dict[str, Any], complaint: str) -> _Dialect | None:
    if dialect.sampling and any(name in complaint for name in _SAMPLING):
        return replace(dialect, sampling=False)
    if "logprobs" in body:
        return replace(dialect, logprobs=False)
    if "response_format" in body:
        return replace(dialect, format=dialect.format + 1)
    return None

"""What a model's server takes. It starts from the model's listing, and is corrected by what the server refuses."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from cachetools import TTLCache

from givens.core.chat.messages import Message
from givens.formats.registry import FORMATS
from givens.llm.targets import Target
from givens.service.models import listing
from givens.service.upstream import Incoming, Outgoing

ABSENT = frozenset({404, 405, 501})
WINDOW_FULL = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)

_WORD_TOKENS = 16
_ABOUT_FORMAT = re.compile(r"response.?format|text\.format|schema|json.(object|mode)|structured output|grammar")
_UNKNOWN_FIELD = re.compile(r"unrecogni[sz]ed|unknown (parameter|field|name)|unsupported parameter|extra[ _]")
_NEEDS_CACHE_MARK = re.compile(r"claude|anthropic", re.IGNORECASE)
_THINKING_TOKENS = 4096
_REMEMBERED_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Question:
    messages: list[Message]
    max_tokens: int
    json_object: bool
    logprobs: bool


@dataclass(frozen=True, slots=True)
class Capabilities:
    """The fields of Chat Completions that the analyst may send."""

    efforts: tuple[str, ...]
    """The first is sent, and the rest are tried if it is refused."""
    cache_mark: bool
    json_object: bool = True
    logprobs: bool = True
    temperature: bool = True
    cap: str | None = "max_tokens"
    """The field that limits the reply. Reasoning models insist on a newer name, which many servers do not know."""
    thinks: bool = False
    """It cannot be kept from thinking, which counts against the cap."""

    @classmethod
    def of(cls, model: str, effort: str | None) -> Self:
        """`effort` is the operator's choice, if there is one."""
        listed = listing(model)
        efforts = (effort,) if effort else listed.efforts
        marks, thinks = bool(_NEEDS_CACHE_MARK.search(model)), "none" not in listed.efforts
        return cls(efforts, marks, temperature=listed.takes_temperature, thinks=thinks)

    def thinking(self) -> Self:
        """For a model that has thought all the same. Its server may have swallowed an effort that it lacks."""
        return replace(self, thinks=True, efforts=("low",) if self.efforts[1:] else self.efforts)

    def fields(self, question: Question) -> dict[str, Any]:
        fields: dict[str, Any] = {"messages": _marked(question.messages) if self.cache_mark else question.messages}
        # After thinking, the first token's probabilities say nothing about the answer.
        ranked = question.logprobs and self.logprobs and not self.thinks
        if ranked:
            fields |= {"logprobs": True, "top_logprobs": 20}
        if self.temperature and not self.thinks:
            fields["temperature"] = 0
        if self.cap:
            least = _WORD_TOKENS if question.logprobs and not ranked else 0
            fields[self.cap] = max(question.max_tokens, least) + _THINKING_TOKENS * self.thinks
        if self.efforts:
            fields["reasoning_effort"] = self.efforts[0]
        if question.json_object and self.json_object:
            fields["response_format"] = {"type": "json_object"}
        return fields

    def without_named(self, sent: dict[str, Any], complaint: str) -> Self | None:
        """Without the field that the server complains of. None if it names none that was sent."""
        complaint = complaint.lower()
        if "max_tokens" in sent and "max_completion_tokens" in complaint:
            return replace(self, cap="max_completion_tokens")
        if "temperature" in sent and "temperature" in complaint:
            return replace(self, temperature=False)
        if self.cap and re.search(r"max_(output_|completion_)?tokens", complaint):
            # A server that wants room for thinking names the budget.
            if "budget" in complaint and not self.thinks:
                return replace(self, thinks=True)
            return replace(self, cap="max_completion_tokens" if self.cap == "max_tokens" else None)
        if "logprobs" in sent and re.search(r"log[ _-]?prob", complaint):
            return replace(self, logprobs=False)
        if self.efforts and re.search(r"reasoning|effort|\bthink", complaint):
            return replace(self, efforts=() if _UNKNOWN_FIELD.search(complaint) else self.efforts[1:])
        if self.cache_mark and "cache_control" in complaint:
            return replace(self, cache_mark=False)
        if "response_format" in sent and _ABOUT_FORMAT.search(complaint):
            return replace(self, json_object=False)
        return None

    def plainer(self, sent: dict[str, Any]) -> Self | None:
        """A guess, for a refusal that names nothing. None if the request is as plain as can be."""
        if self.efforts or self.cache_mark or "logprobs" in sent:
            return replace(self, efforts=(), cache_mark=False, logprobs=False)
        return replace(self, json_object=False) if "response_format" in sent else None


def _marked(messages: list[Message]) -> list[Message]:
    """The mark goes at the end of what never changes: the instructions, and any worked examples after them."""
    fixed = [at for at, message in enumerate(messages[:-1]) if message["role"] in ("system", "assistant")]
    if not fixed or not isinstance(text := messages[fixed[-1]]["content"], str):
        return messages
    content = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
    return [message | {"content": content} if at == fixed[-1] else message for at, message in enumerate(messages)]


class FormatProbe:
    """Finds out which wire formats a server speaks."""

    def __init__(self, post: Callable[[Target, Outgoing], Awaitable[Incoming]]) -> None:
        self._post = post
        self._found: TTLCache[tuple[str | None, str], bool] = TTLCache(1000, _REMEMBERED_SECONDS)

    def known(self, target: Target, route: str) -> bool | None:
        if target.formats is not None:
            return FORMATS[route].name in target.formats
        return self._found.get((target.url, route))

    async def exists(self, target: Target, route: str, like: Outgoing) -> bool:
        """A 404 may be about a model or an id. For an empty request it can only be about the route."""
        if (known := self.known(target, route)) is not None:
            return known
        _, mark, query = like.path.partition("?")
        probe = replace(like, path=route + mark + query, body=b"{}", model=target.model, headers={})
        incoming = await self._post(target, probe)
        await incoming.close()
        if incoming.status in (*ABSENT, 400, 422):
            self._found[target.url, route] = incoming.status not in ABSENT
        return incoming.status not in ABSENT

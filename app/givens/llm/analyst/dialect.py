"""What one model's server accepts, and what to try next when it refuses a request."""

import re
from dataclasses import dataclass, replace
from typing import Any

from givens.core.chat.messages import Message

LOWEST_EFFORTS = ("none", "minimal", "low")
"""Each provider, and each generation of models, begins at another of these."""
WINDOW_FULL = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)

_WORD_TOKENS = 16
_ABOUT_FORMAT = re.compile(r"response.?format|text\.format|schema|json.(object|mode)|structured output|grammar")
_UNKNOWN_FIELD = re.compile(r"unrecogni[sz]ed|unknown (parameter|field|name)|unsupported parameter|extra[ _]")


@dataclass(frozen=True, slots=True)
class Question:
    messages: list[Message]
    max_tokens: int
    json_object: bool
    logprobs: bool


@dataclass(frozen=True, slots=True)
class Dialect:
    efforts: tuple[str, ...]
    """The first is sent, and the rest are tried if it is refused."""
    cache_mark: bool
    json_object: bool = True
    logprobs: bool = True
    sampling: bool = True
    """Reasoning models refuse a temperature and `max_tokens`, or spend all of it on thinking."""
    thinks: bool = False

    def fields(self, question: Question) -> dict[str, Any]:
        fields: dict[str, Any] = {"messages": _marked(question.messages) if self.cache_mark else question.messages}
        # After thinking, the first token's probabilities say nothing about the answer.
        ranked = question.logprobs and self.logprobs and not self.thinks
        if ranked:
            fields |= {"logprobs": True, "top_logprobs": 20}
        if self.sampling and not self.thinks:
            least = _WORD_TOKENS if question.logprobs and not ranked else 0
            fields |= {"temperature": 0, "max_tokens": max(question.max_tokens, least)}
        if self.efforts:
            fields["reasoning_effort"] = self.efforts[0]
        if question.json_object and self.json_object:
            fields["response_format"] = {"type": "json_object"}
        return fields

    def without_named(self, sent: dict[str, Any], complaint: str) -> "Dialect | None":
        """Without the field that the server complains of. None if it names none that was sent."""
        complaint = complaint.lower()
        if "max_tokens" in sent and re.search(r"temperature|max_(output_|completion_)?tokens", complaint):
            return replace(self, sampling=False)
        if "logprobs" in sent and re.search(r"log[ _-]?prob", complaint):
            return replace(self, logprobs=False)
        if self.efforts and re.search(r"reasoning|effort|\bthink", complaint):
            return replace(self, efforts=() if _UNKNOWN_FIELD.search(complaint) else self.efforts[1:])
        if self.cache_mark and "cache_control" in complaint:
            return replace(self, cache_mark=False)
        if "response_format" in sent and _ABOUT_FORMAT.search(complaint):
            return replace(self, json_object=False)
        return None

    def plainer(self, sent: dict[str, Any]) -> "Dialect | None":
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

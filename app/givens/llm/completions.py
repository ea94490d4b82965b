"""Model calls of the proxy's own: the analyst's, and answers that no client is waiting for."""

from collections.abc import Sequence
from typing import Any, Literal

from givens.core.chat.messages import Message, calls_of, spoken_text, tokens_in, without_native
from givens.core.text.jsontext import dumps, loads
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.records import Usage
from givens.service.upstream import Outgoing, Upstream, body_of


class RejectedError(RefusedError):
    """The server answered with an error status."""

    def __init__(self, status: int, complaint: str) -> None:
        super().__init__(502, "upstream_error", f"The upstream answered with status {status}.")
        self.upstream_status = status
        # It may quote a key or a user's text, so it is kept out of the message.
        self.complaint = complaint


class Completions:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    async def choice(self, body: dict[str, Any], call: Call, role: Literal["answerer", "analyst"]) -> dict[str, Any]:
        """The first choice. Its tokens are added to `call`."""
        incoming = await self._upstream.send(Outgoing("chat/completions", dumps(body), body["model"], call, role=role))
        raw = await body_of(incoming)
        if incoming.status != 200:
            raise RejectedError(incoming.status, raw[:2000].decode(errors="replace"))
        try:
            response = loads(raw)
            choice: dict[str, Any] = response["choices"][0]
            estimate = tokens_in([*body["messages"], choice["message"]])
            usage = response.get("usage") or {}
            cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            call.usage += Usage(
                1, int(usage.get("prompt_tokens") or estimate), cached, int(usage.get("completion_tokens") or 0)
            )
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise RefusedError(502, "upstream_invalid", "The upstream's answer is not a chat completion.") from None
        return choice

    async def answer(self, messages: Sequence[Message], options: dict[str, Any], call: Call) -> str:
        body = options | {"model": call.model, "messages": [without_native(message) for message in messages]}
        message = (await self.choice(body, call, "answerer"))["message"]
        calls = (dumps(tool_call.get("function")).decode() for tool_call in calls_of(message))
        return "\n".join(filter(None, (spoken_text(message), *calls)))

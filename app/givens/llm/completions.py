"""Model calls of the proxy's own: the analyst's, and answers that no client is waiting for."""

import re
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from cachetools import TTLCache

from givens.core.chat.messages import Message, calls_of, spoken_text, tokens_in, without_native
from givens.core.text.jsontext import dumps, loads, printable
from givens.core.text.matching import clip
from givens.formats.base import Body
from givens.formats.errors import reason_in
from givens.formats.openai_chat.stream import counted
from givens.formats.openai_responses.from_chat import as_completion, as_request
from givens.llm.capabilities import ABSENT
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.records import Usage
from givens.service.turn.plan import Reply
from givens.service.upstream import CHAT, FormatUnsupportedError, Outgoing, Upstream, body_of

Role: TypeAlias = Literal["answerer", "analyst"]

_REASON_LENGTH = 300
_REMEMBERED_SECONDS = 3600
_WRONG_API = re.compile(r"v1/responses|responses api|chat/completions|chatCompletion operation", re.IGNORECASE)
# The relay has removed the key that was sent. Providers also quote one in part, with stars in the middle.
_KEY = re.compile(r"\b(?:sk-|AIza|eyJ|gsk_|xai-)[\w*.-]{4,}|[\w-]*\*{3,}[\w-]*")


class RejectedError(RefusedError):
    """The server answered with an error status. The message has its reason, with no key."""

    def __init__(self, status: int, content: bytes) -> None:
        self.upstream_status = status
        self.complaint = content[:2000].decode(errors="replace")
        """The start of the body, which may quote the request, and so is kept out of the message."""
        reason = reason_in(content)[0] or (
            "" if self.complaint.lstrip().startswith(("{", "[", "<")) else self.complaint
        )
        reason = printable(clip(" ".join(_KEY.sub("[key]", reason[:2000]).split()), _REASON_LENGTH))
        ending = f": {reason}" if reason else "."
        super().__init__(502, "upstream_error", f"The upstream answered with status {status}{ending}")


class Completions:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._responses_only: TTLCache[str, bool] = TTLCache(1000, _REMEMBERED_SECONDS)

    async def choice(self, body: Body, call: Call, role: Role) -> dict[str, Any]:
        """The first choice. Its tokens are added to `call`."""
        try:
            response = await self._completion(body, call, role)
            choice: dict[str, Any] = response["choices"][0]
            estimate, usage = tokens_in([*body["messages"], choice["message"]]), counted(Reply(), response.get("usage"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RefusedError(502, "upstream_invalid", "The upstream's answer is not a chat completion.") from None
        call.usage += Usage(1, usage.prompt_tokens or estimate, usage.cached_tokens or 0, usage.completion_tokens or 0)
        return choice

    async def answer(self, messages: Sequence[Message], options: dict[str, Any], call: Call) -> str:
        body = options | {"model": call.model, "messages": [without_native(message) for message in messages]}
        message = (await self.choice(body, call, "answerer"))["message"]
        calls = (dumps(tool_call.get("function")).decode() for tool_call in calls_of(message))
        return "\n".join(filter(None, (spoken_text(message), *calls)))

    async def _completion(self, body: Body, call: Call, role: Role) -> Any:
        """Through Responses, if the model is not served through Chat Completions."""
        model = body["model"]
        refusal: RefusedError | None = None
        if model not in self._responses_only:
            try:
                return await self._post(CHAT, body, call, role)
            except (RejectedError, FormatUnsupportedError) as error:
                if not _wants_another_api(error):
                    raise
                refusal = error
        try:
            response = await self._post("responses", as_request(body), call, role)
        except (RejectedError, FormatUnsupportedError) as error:
            raise refusal if refusal and _wants_another_api(error) else error from None
        self._responses_only.setdefault(model, True)
        return as_completion(response)

    async def _post(self, route: str, body: Body, call: Call, role: Role) -> Any:
        path = f"{route}?{call.query}" if call.query else route
        outgoing = Outgoing(path, dumps(body), body["model"], call, call.account, role=role)
        incoming = await self._upstream.send(outgoing)
        raw = await body_of(incoming)
        if incoming.status != 200:
            raise RejectedError(incoming.status, raw)
        return loads(raw)


def _wants_another_api(error: RejectedError | FormatUnsupportedError) -> bool:
    if isinstance(error, FormatUnsupportedError):
        return True
    return error.upstream_status in ABSENT or (
        error.upstream_status == 400 and bool(_WRONG_API.search(error.complaint))
    )

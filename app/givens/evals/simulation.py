"""Play one conversation, against the model or through the proxy."""

import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson

from givens.evals.errors import CallError
from givens.evals.interactive import next_utterance
from givens.evals.log import Conversation, Turn
from givens.evals.meter import SESSION_HEADER, Meter
from givens.evals.settings import Setting, user_messages

Message = dict[str, str]


@dataclass(frozen=True)
class Player:
    http: aiohttp.ClientSession
    meter: Meter
    meter_url: str
    proxy_urls: Mapping[Setting, str]

    async def play(self, planned: Conversation) -> Conversation:
        conversation = planned.model_copy(deep=True)
        try:
            await (self._interact if conversation.setting.interactive else self._recite)(conversation)
            if conversation.setting.proxied:
                url = f"{self.proxy_urls[conversation.setting]}/api/sessions/{conversation.script.session_id}"
                conversation.ledger, _ = await self._request("GET", f"{url}/ledger")
                conversation.decisions, _ = await self._request("GET", f"{url}/turns")
        except CallError as error:
            conversation.error = str(error)
        conversation.calls = await self.meter.settle(conversation.script.session_id)
        return conversation

    async def _interact(self, conversation: Conversation) -> None:
        messages = [{"role": "system", "content": conversation.system}]
        while said := next_utterance(conversation.task, conversation.script, conversation.turns):
            messages.append({"role": "user", "content": said.text})
            turn = await self._ask(conversation, messages)
            conversation.turns.append(turn.model_copy(update={"shards": said.shards, "matched": said.matched}))
            messages.append({"role": "assistant", "content": turn.reply})

    async def _recite(self, conversation: Conversation) -> None:
        said = user_messages(conversation.setting, conversation.task, conversation.script)
        recorded = conversation.script.recorded[: len(said) - 1]
        messages = [{"role": "system", "content": conversation.system}]
        for index, text in enumerate(said):
            messages.append({"role": "user", "content": text})
            if index < len(recorded):
                turn = Turn(user=text, reply=recorded[index], recorded=True)
            else:
                turn = await self._ask(conversation, messages)
            conversation.turns.append(turn)
            if conversation.setting is not Setting.USER_ONLY:
                messages.append({"role": "assistant", "content": turn.reply})

    async def _ask(self, conversation: Conversation, messages: list[Message]) -> Turn:
        session = conversation.script.session_id
        if conversation.setting.proxied:
            url, headers = f"{self.proxy_urls[conversation.setting]}/v1", {"X-Session-Id": session}
        else:
            url, headers = self.meter_url, {SESSION_HEADER: session}

        earlier, started = len(self.meter.calls(session)), time.monotonic()
        body, marks = await self._request("POST", f"{url}/chat/completions", _body(conversation, messages), headers)
        # A call from the cache counts for what it first took, or a setting would look fast for being run second.
        saved = sum(call.seconds - call.waited for call in self.meter.calls(session)[earlier:] if call.cached)
        try:
            choice = body["choices"][0]
            return Turn(
                user=messages[-1]["content"],
                reply=choice["message"].get("content") or "",
                cut=choice.get("finish_reason") == "length",
                seconds=max(0, time.monotonic() - started + saved),
                action=marks.get("X-Givens-Action"),
                reason=marks.get("X-Givens-Reason"),
                degraded=marks.get("X-Givens-Degraded"),
            )
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise CallError(f"the reply is not a chat completion: {str(body)[:200]}") from error

    async def _request(
        self, method: str, url: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> tuple[Any, Mapping[str, str]]:
        try:
            async with self.http.request(method, url, json=body, headers=headers) as response:
                raw = await response.read()
            if response.status != 200:
                raise CallError(f"HTTP {response.status}: {_complaint(raw)}")
            return orjson.loads(raw), response.headers
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as error:
            raise CallError(f"{type(error).__name__}: {error}") from error


def _body(conversation: Conversation, messages: list[Message]) -> dict[str, Any]:
    conditions = conversation.conditions
    body: dict[str, Any] = {
        "model": conditions.model,
        "messages": messages,
        "temperature": conditions.temperature,
        "max_tokens": conditions.max_tokens,
    }
    if conditions.temperature > 0:
        # Otherwise every order of `full` would be one cached call, with no spread at all.
        body["seed"] = zlib.crc32(f"{conditions.seed}/{conversation.script.order}".encode()) >> 1
    return body


def _complaint(raw: bytes) -> str:
    try:
        return str(orjson.loads(raw)["error"]["message"])[:300]
    except (orjson.JSONDecodeError, LookupError, TypeError):
        return raw[:300].decode(errors="replace")

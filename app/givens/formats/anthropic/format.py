"""Anthropic's Messages API."""

from collections.abc import Mapping

from givens.core.chat.messages import Message
from givens.core.gate.policy import ModelOverride
from givens.formats.anthropic import translation
from givens.formats.anthropic.errors import anthropic_error
from givens.formats.anthropic.request import parse_messages
from givens.formats.anthropic.stream import MessagesStream, read_message
from givens.formats.anthropic.view import THINKING, with_view
from givens.formats.base import NOTHING, Body, Earlier, Translatable, say_with
from givens.formats.checks import as_dict
from givens.formats.translation import Extras, Translation
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat, Reply

_VERSION = "2023-06-01"


class MessagesFormat(Translatable):
    name = "messages"
    path = "messages"
    title = "Anthropic's Messages API"
    vendor = "anthropic"
    key_header = "x-api-key"

    def claims(self, route: str, headers: Mapping[str, str]) -> bool:
        return route.startswith(self.path) or "anthropic-version" in headers

    def hides_history(self, body: Body) -> bool:
        return bool(body.get("thread"))

    def asks_to_compact(self, body: Body) -> bool:
        return bool(body.get("compaction"))

    def credentials(self, key: str | None, *, bearer: bool, own_header: bool) -> dict[str, str]:
        headers = {"anthropic-version": _VERSION}
        if key and own_header:
            headers[self.key_header] = key
        return headers | super().credentials(key if bearer else None, bearer=True, own_header=False)

    def model_entry(self, name: str) -> Body:
        return {"id": name, "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}

    def parse(self, body: Body, earlier: Earlier = NOTHING) -> Chat:
        return parse_messages(body)

    def rewrite(self, body: Body, chat: Chat, view: list[Message] | None, route: ModelOverride | None) -> Body | None:
        changed = body if view is None else with_view(body, view)
        if route and route.model:
            changed = changed | {"model": route.model}
        if route and route.reasoning_effort:
            config = as_dict(body.get("output_config")) | {"effort": route.reasoning_effort}
            changed = changed | {"output_config": config}
        return None if changed is body else changed

    def translate(self, body: Body, messages: list[Message], *, claude: bool) -> Translation:
        return translation.translate(body, messages, claude=claude)

    def extras_of(self, message: Message) -> Extras:
        return translation.extras_of(message)

    def read(self, response: Body) -> Reply:
        return read_message(response)

    def follow(self, body: Body) -> MessagesStream:
        return MessagesStream(body)

    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        return say_with(MessagesStream(body), text, body)

    def replace_calls(self, response: Body, text: str) -> Body:
        kept = [block for block in response["content"] if block["type"] != "tool_use"]
        text = f"\n\n{text}" if any(block["type"] == "text" for block in kept) else text
        return response | {"content": [*kept, {"type": "text", "text": text}], "stop_reason": "end_turn"}

    def replace_reply(self, first: Body, second: Body) -> Body:
        blocks = [block for block in first["content"] if block["type"] in THINKING]
        if sealed := self.sealed(self.read(second).choices[0]):
            blocks.append({"type": "redacted_thinking", "data": sealed})
        blocks += [block for block in second["content"] if block["type"] not in THINKING]
        return second | {"id": first.get("id"), "content": blocks}

    def without_tool_use(self, body: Body) -> Body:
        return body | {"tool_choice": {"type": "none"}}

    def error(self, error: RefusedError) -> Body:
        return anthropic_error(error)

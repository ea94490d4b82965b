"""Anthropic's Messages API."""

from givens.core.chat.messages import Message
from givens.core.gate.policy import ModelOverride
from givens.formats.anthropic.request import parse_messages, with_view
from givens.formats.anthropic.stream import MessagesStream, read_message
from givens.formats.base import NOTHING, Body, Earlier, say_with
from givens.formats.checks import as_dict
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat, Reply
from givens.web.errors import anthropic_error


class MessagesFormat:
    path = "messages"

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

    def error(self, error: RefusedError) -> Body:
        return anthropic_error(error)

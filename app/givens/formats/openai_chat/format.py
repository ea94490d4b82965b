"""OpenAI's Chat Completions."""

import time

from givens.core.chat.messages import Message, all_without_native, calls_of, text_of
from givens.core.gate.policy import ModelOverride
from givens.core.text.jsontext import dumps
from givens.formats.base import NOTHING, Body, Earlier, Stream, WireFormat
from givens.formats.checks import MALFORMED, without
from givens.formats.openai_chat.reasoning import own_fields, with_reasoning_throughout
from givens.formats.openai_chat.request import check_message, parse_chat
from givens.formats.openai_chat.stream import ChatStream, counted, new_id, usage_of, was_stopped
from givens.service.errors import RefusedError
from givens.service.turn.plan import Chat, Reply

_KEPT = ("content", "tool_calls", "function_call", "refusal", "images")


class ChatFormat(WireFormat):
    name = "chat"
    path = "chat/completions"
    title = "OpenAI's Chat Completions"

    def parse(self, body: Body, earlier: Earlier = NOTHING) -> Chat:
        return parse_chat(body)

    def rewrite(self, body: Body, chat: Chat, view: list[Message] | None, route: ModelOverride | None) -> Body | None:
        changes = route.model_dump(exclude_none=True) if route else {}
        if view is not None:
            changes["messages"] = with_reasoning_throughout(all_without_native(view))
        return body | changes if changes else None

    def read(self, response: Body) -> Reply:
        try:
            choices = [check_message(_kept(choice["message"]), "reply") for choice in response["choices"]]
        except (*MALFORMED, RefusedError):
            return Reply()
        stopped = any(was_stopped(choice.get("finish_reason"), choice["message"]) for choice in response["choices"])
        return counted(Reply(choices, bool(choices), stopped=stopped), response.get("usage"))

    def follow(self, body: Body) -> Stream:
        return ChatStream(body)

    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        reply = Reply([{"role": "assistant", "content": text}], complete=True)
        if body.get("stream"):
            return ChatStream(body).end_with(text, reply)[0], reply
        message = {"role": "assistant", "content": text, "refusal": None}
        choice = {"message": message, "logprobs": None, "finish_reason": "stop"}
        response = {"id": new_id(), "object": "chat.completion", "created": int(time.time()), "model": body["model"]}
        choices = [{"index": index} | choice for index in range(body.get("n") or 1)]
        return dumps(response | {"choices": choices, "usage": usage_of(reply)}), reply

    def can_try_again(self, body: Body) -> bool:
        return (body.get("n") or 1) == 1 and not any(map(body.get, ("audio", "functions", "web_search_options")))

    def replace_reply(self, first: Body, second: Body) -> Body:
        choice = second["choices"][0]
        said = without(choice["message"], own_fields(choice["message"])) | own_fields(first["choices"][0]["message"])
        return first | {"choices": [choice | {"message": said}]}

    def replace_calls(self, response: Body, text: str) -> Body:
        def asking(choice: Body) -> Body:
            if not calls_of(choice["message"]):
                return choice
            content = "\n\n".join(filter(None, (text_of(choice["message"]), text)))
            return choice | {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}

        return response | {"choices": [asking(choice) for choice in response["choices"]]}


def _kept(said: Body) -> Message:
    """A view may have to stand in for a client that has dropped a call, and some servers want its reasoning too."""
    names = (*_KEPT, "reasoning_content") if said.get("tool_calls") else _KEPT
    audio = {"audio": {"id": said["audio"].get("id")}} if said.get("audio") else {}
    return {"role": "assistant", "content": None} | {name: said[name] for name in names if said.get(name)} | audio

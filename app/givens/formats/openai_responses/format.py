"""OpenAI's Responses API."""

from typing import Any

from givens.core.chat.messages import NATIVE, Message, is_edited, is_moved
from givens.core.gate.policy import ModelOverride
from givens.formats.base import NOTHING, Body, Earlier, Translatable, invalid, native_of, say_with
from givens.formats.checks import NUMBER, as_dict, check_model, check_types, objects, present, without
from givens.formats.openai_responses import translation
from givens.formats.openai_responses.items import FORMAT, kind_of, to_items, to_messages, with_instructions_kept
from givens.formats.openai_responses.stream import (
    CALLS,
    ResponsesStream,
    new_id,
    read_response,
    reasoning_item,
    text_item,
)
from givens.formats.openai_responses.tools import FUNCTIONS, nested, tools_in
from givens.formats.translation import Extras, Translation
from givens.service.turn.plan import Chat, Reply

_TYPES = {
    "input": (str, list), "instructions": (str,), "stream": (bool,), "max_output_tokens": (int,), "temperature": NUMBER,
    "top_p": NUMBER, "text": (dict,), "reasoning": (dict,), "tool_choice": (str, dict), "previous_response_id": (str,),
    "conversation": (str, dict),
}  # fmt: skip
_HISTORY = ("previous_response_id", "conversation")


class ResponsesFormat(Translatable):
    name = "responses"
    path = "responses"
    title = "OpenAI's Responses API"
    keeps_history = True

    def parse(self, body: Body, earlier: Earlier = NOTHING) -> Chat:
        model = check_model(body)
        check_types(body, _TYPES)
        items = [earlier.items.get(str(i.get("id")), i) if kind_of(i) == "item_reference" else i for i in _sent(body)]
        messages = [*earlier.messages, *with_instructions_kept(to_messages(items))]
        if not messages:
            raise invalid("input", "must be a string, or a list with at least one item")
        if text := body.get("instructions"):
            messages.insert(0, {"role": "system", "content": text, NATIVE: {FORMAT: {"outside": True}}})

        tools = [nested(tool) for _, tool in tools_in(body, messages)]
        choice, form = body.get("tool_choice"), as_dict(as_dict(body.get("text")).get("format"))
        forced = choice not in (None, "auto", "none") and as_dict(choice).get("mode") != "auto"
        structured = form.get("type") not in (None, "text")
        options = {name: body.get(name) for name in ("temperature", "top_p")} | {
            "max_tokens": body.get("max_output_tokens"),
            "reasoning_effort": as_dict(body.get("reasoning")).get("effort"),
            "response_format": nested(form) if structured else None,
        }
        if functions := [tool for tool in tools if tool.get("type") in FUNCTIONS]:
            options |= {"tools": functions, "tool_choice": _choice(choice)}
            options["parallel_tool_calls"] = body.get("parallel_tool_calls")
        return Chat(
            model=model,
            messages=messages,
            tools=[] if choice == "none" else tools,
            needs_data=forced or structured,
            max_tokens=body.get("max_output_tokens"),
            stream=bool(body.get("stream")),
            options=present(options),
        )

    def rewrite(self, body: Body, chat: Chat, view: list[Message] | None, route: ModelOverride | None) -> Body | None:
        changed = body
        own = any(native_of(message, FORMAT).get("own") for message in chat.messages)
        if view is not None and not own and (new := _new_input(body, chat.messages, view)):
            changed = body | {"input": _input(new)}
        # The provider would restore what a restart dropped, and has never heard of what the proxy said itself.
        elif view is not None or own:
            changed = without(body, _HISTORY) | {"input": _input(view or chat.messages)}
        if route and route.model:
            changed = changed | {"model": route.model}
        if route and route.reasoning_effort:
            changed = changed | {"reasoning": as_dict(body.get("reasoning")) | {"effort": route.reasoning_effort}}
        return None if changed is body else changed

    def asks_to_compact(self, body: Body) -> bool:
        return any(item.get("type") == "compaction_trigger" for item in _sent(body)[-1:])

    def translate(self, body: Body, messages: list[Message], *, claude: bool) -> Translation:
        return translation.translate(body, messages)

    def extras_of(self, message: Message) -> Extras:
        return translation.extras_of(message)

    def read(self, response: Body) -> Reply:
        finished = "output" in response and response.get("status") in (None, "completed", "incomplete")
        return read_response(response, complete=True) if finished else Reply()

    def follow(self, body: Body) -> ResponsesStream:
        return ResponsesStream(body)

    def say(self, text: str, body: Body) -> tuple[bytes, Reply]:
        return say_with(ResponsesStream(body), text, body)

    def can_try_again(self, body: Body) -> bool:
        # A stored prompt may bring tools that the request does not show.
        return not (body.get("background") or body.get("prompt"))

    def replace_reply(self, first: Body, second: Body) -> Body:
        items = [item for item in first["output"] if item.get("type") == "reasoning"]
        items += [reasoning_item(sealed)] if (sealed := self.sealed(self.read(second).choices[0])) else []
        # Under ids of its own, so that the next turn sends this reply, and the provider restores neither try.
        for item in second["output"]:
            if item.get("type") != "reasoning":
                items.append(item | {"id": new_id(str(item.get("id") or "item").partition("_")[0])})
        return first | {name: second[name] for name in ("output_text",) if name in second} | {"output": items}

    def replace_calls(self, response: Body, text: str) -> Body:
        kept = [item for item in response["output"] if item.get("type") not in CALLS]
        text = f"\n\n{text}" if any(item.get("type") == "message" for item in kept) else text
        return response | {"output": [*kept, text_item(text)]}


def _sent(body: Body) -> list[Body]:
    sent = body.get("input")
    return [{"role": "user", "content": sent}] if isinstance(sent, str) else objects(sent, "input")


def _new_input(body: Body, messages: list[Message], view: list[Message]) -> list[Message]:
    """The view's version of what the request itself sent, if the provider holds all the rest.

    That is so when the view only adds reminders, each of which went to the provider with its own turn.
    """
    if not any(map(body.get, _HISTORY)) or len(view) != len(messages):
        return []
    for shown, said in zip(view, messages, strict=True):
        added_to = said["role"] == shown["role"] == "user" and is_edited(shown)
        if is_moved(shown) or not (added_to or (shown["role"], shown["content"]) == (said["role"], said["content"])):
            return []
    count = len(to_messages(_sent(body)))
    return view[-count:] if count else []


def _input(messages: list[Message]) -> list[Body]:
    items = [item for message in messages for item in to_items(message)]
    # A result that a brief has shortened no longer says what kind of call it answers.
    custom = {str(item.get("call_id")) for item in items if item.get("type") == "custom_tool_call"}
    return [
        item | {"type": "custom_tool_call_output"}
        if item.get("type") == "function_call_output" and str(item.get("call_id")) in custom
        else item
        for item in items
    ]


def _choice(choice: Any) -> Any:
    return (choice.get("mode") or nested(choice)) if isinstance(choice, dict) else choice

"""Check a Chat Completions request, as far as the proxy reads it. The rest is the upstream's to judge."""

from typing import Any

from givens.core.chat.messages import NATIVE, Message
from givens.formats.base import Body, invalid
from givens.formats.checks import NUMBER, as_dict, check_model, check_types, objects
from givens.service.turn.plan import Chat

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TYPES = {
    "stream": (bool,), "stream_options": (dict,), "response_format": (dict,), "tool_choice": (str, dict), "n": (int,),
    "max_tokens": (int,), "max_completion_tokens": (int,), "temperature": NUMBER, "top_p": NUMBER,
}  # fmt: skip
_OPTIONS = (
    "tools", "tool_choice", "response_format", "temperature", "top_p", "stop", "seed", "max_tokens",
    "max_completion_tokens", "reasoning_effort",
)  # fmt: skip
MAX_CHOICES = 128


def parse_chat(body: Body) -> Chat:
    model, messages = check_model(body), body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise invalid("messages", "must be a list with at least one message")
    for index, message in enumerate(messages):
        # Most messages are plain text, and a long session sends a thousand of them on every turn.
        is_pair = type(message) is dict and len(message) == 2
        if not (is_pair and type(message.get("content")) is str and message.get("role") in _ROLES):
            check_message(message, f"messages[{index}]")
    check_types(body, _TYPES)
    if body.get("n") is not None and not 1 <= body["n"] <= MAX_CHOICES:
        raise invalid("n", f"must be between 1 and {MAX_CHOICES}")

    tools = objects(body.get("tools"), "tools") + objects(body.get("functions"), "functions")
    choice = body.get("tool_choice") or body.get("function_call")
    optional = isinstance(choice, dict) and as_dict(choice.get("allowed_tools")).get("mode") == "auto"
    forced = choice not in (None, "auto", "none") and not optional
    return Chat(
        model=model,
        messages=messages,
        tools=[] if choice == "none" else tools,
        needs_data=forced or (body.get("response_format") or {}).get("type") not in (None, "text"),
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        stream=bool(body.get("stream")),
        options={name: body[name] for name in _OPTIONS if body.get(name) is not None},
    )


def check_message(message: Any, where: str) -> Message:
    if not isinstance(message, dict):
        raise invalid(where, "must be an object")
    role, content = message.get("role"), message.get("content")
    if role not in _ROLES:
        raise invalid(f"{where}.role", f"must be one of {', '.join(_ROLES)}")
    if NATIVE in message:
        raise invalid(f"{where}.{NATIVE}", "is reserved")
    if isinstance(content, list):
        for index, part in enumerate(objects(content, f"{where}.content")):
            if not isinstance(part.get("type"), str):
                raise invalid(f"{where}.content[{index}].type", "must be a string")
            if part["type"] == "text" and not isinstance(part.get("text"), str):
                raise invalid(f"{where}.content[{index}].text", "must be a string")
    elif not isinstance(content, str) and (content is not None or role in ("user", "system", "developer")):
        raise invalid(f"{where}.content", "must be a string or a list of parts")
    if role != "user":
        _check_calls(message, where)
    elif message.get("tool_calls") or message.get("function_call"):
        raise invalid(where, "is a user's message, and cannot hold tool calls")
    return message


def _check_calls(message: Message, where: str) -> None:
    for index, call in enumerate(objects(message.get("tool_calls"), f"{where}.tool_calls")):
        if not isinstance(call.get("function") or call.get("custom") or {}, dict):
            raise invalid(f"{where}.tool_calls[{index}].function", "must be an object")
        if not isinstance(call.get("id"), str | None):
            raise invalid(f"{where}.tool_calls[{index}].id", "must be a string")
    legacy = message.get("function_call")
    if legacy and not (isinstance(legacy, dict) and isinstance(legacy.get("name"), str)):
        raise invalid(f"{where}.function_call", "must be an object with a name")
    for name in ("tool_call_id", "name"):
        if not isinstance(message.get(name), str | None):
            raise invalid(f"{where}.{name}", "must be a string")

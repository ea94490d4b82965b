"""A request to the Responses API, for a server that speaks only Chat Completions."""

from typing import Any

from givens.core.chat.history import digest
from givens.core.chat.messages import Message, Part, calls_of, is_tool_result, without_native
from givens.formats.base import Body, native_of
from givens.formats.checks import as_dict, as_list, objects, present, without
from givens.formats.openai_responses.items import FORMAT, kind_of, to_items, to_part
from givens.formats.openai_responses.tools import FUNCTIONS, nested, tools_in
from givens.formats.translation import Extras, Translation, UncarriedError, carried, extras_in

_TRANSLATED = (
    "model", "input", "instructions", "stream", "max_output_tokens", "temperature", "top_p", "text", "reasoning",
    "tools", "tool_choice", "parallel_tool_calls", "previous_response_id", "conversation",
)  # fmt: skip
# Chat Completions has these too. They change no answer, and a server that refuses one stores nothing by it.
_HINTS = (
    "store", "metadata", "user", "safety_identifier", "service_tier", "prompt_cache_key", "prompt_cache_options",
    "prompt_cache_retention",
)  # fmt: skip
# These shape the events, name the session, or concern only what is refused here anyway.
_IGNORED = ("include", "client_metadata", "truncation", "stream_options", "max_tool_calls", "session_id")
_REFUSED = ("prompt", "background", "moderation", "top_logprobs", "context_management", "storage_routing")
_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = tuple(f"{kind}_output" for kind in _CALLS)
# Each goes as the call of a custom tool, with its output as text.
_BUILT_IN = tuple(f"{tool}_call{end}" for tool in ("shell", "local_shell", "apply_patch") for end in ("", "_output"))
_ITEMS = ("message", "reasoning", "additional_tools", *_CALLS, *_OUTPUTS, *_BUILT_IN)
_ITEM_FIELDS = ("type", "id", "status", "role", "content", "phase", "caller", "created_by", "async")
_CALL_FIELDS = (*_ITEM_FIELDS, "call_id", "name", "namespace", "arguments", "input", "output")
_PART_FIELDS = (
    "type", "text", "annotations", "logprobs", "image_url", "detail", "filename", "file_data", "file_id", "file_url",
    "input_audio", "prompt_cache_breakpoint",
)  # fmt: skip
_DEFAULT_NAMESPACE = "functions"
_LONGEST_NAME = 64


def translate(body: Body, messages: list[Message]) -> Translation:
    if refused := next((name for name in _REFUSED if body.get(name)), None):
        raise UncarriedError(f"`{refused}`")
    if "message.output_text.logprobs" in as_list(body.get("include")):
        raise UncarriedError("the log probabilities in `include`")
    if as_dict(body.get("reasoning")).get("mode") not in (None, "standard"):
        raise UncarriedError("`reasoning.mode`")
    translation = Translation(options=present(without(body, (*_TRANSLATED, *_HINTS, *_IGNORED, *_REFUSED))))
    hints = {name: body.get(name) for name in _HINTS} | {"verbosity": as_dict(body.get("text")).get("verbosity")}
    translation.hints = present(hints | {"metadata": body.get("metadata") or None})
    for message in messages:
        items = native_of(message, FORMAT).get("items", [])
        for item in items:
            kind = kind_of(item)
            if kind == "configuration_update" and not (item.get("tools") or item.get("text")):
                translation.options |= present({"reasoning_effort": as_dict(item.get("reasoning")).get("effort")})
            elif kind not in _ITEMS:
                raise UncarriedError(f"items of type {kind}")
        translation.messages.append(_plain(message, items))

    tools = {}
    for namespace, tool in tools_in(body, messages):
        if tool.get("type") not in FUNCTIONS:
            raise UncarriedError(f"tools of type {tool.get('type')}")
        name = _flat_name(namespace, tool.get("name"))
        tools[name] = _tool(tool | {"name": name})
        if namespace:
            translation.namespaced[name] = namespace, tool["name"]
    if (choice := as_dict(body.get("tool_choice"))).get("type") == "allowed_tools":
        allowed = {
            _flat_name(t.get("namespace"), t.get("name")) for t in objects(choice.get("tools"), "tool_choice.tools")
        }
        tools = {name: tool for name, tool in tools.items() if name in allowed}
    if tools:
        translation.options["tools"] = list(tools.values())
    return translation


def extras_of(message: Message) -> Extras:
    items = (item for item in native_of(message, FORMAT).get("items", ()) if item.get("type") == "reasoning")
    return extras_in((_thought(item), item.get("encrypted_content")) for item in items)


def _thought(item: Body) -> str:
    parts = as_list(item.get("content")) or as_list(item.get("summary"))
    return "".join(str(as_dict(part).get("text") or "") for part in parts)


def _plain(message: Message, items: list[Body]) -> Message:
    plain: Message = {}
    for item in items:
        if kind_of(item) == "message":
            plain |= present(without(item, _ITEM_FIELDS))
    plain |= without_native(message)
    # Few servers read a reply's `refusal`, and many refuse a reply with no content.
    if refusal := plain.pop("refusal", None):
        plain["content"] = plain["content"] or refusal
    if calls := calls_of(message):
        sent = {item["call_id"]: present(without(item, _CALL_FIELDS)) for item in items if item.get("type") in _CALLS}
        plain["tool_calls"] = [sent.get(call["id"], {}) | _call(call) for call in calls]
    elif is_tool_result(message) or message["role"] == "user":
        [item] = to_items(message)
        if isinstance(content := item.get("output" if item.get("type") in _OUTPUTS else "content"), list):
            plain["content"] = list(map(_part, content))
    return plain


def _part(part: Body) -> Part:
    return carried(to_part(part, "content")) | present(without(part, _PART_FIELDS))


def _call(call: Body) -> Body:
    if not call.get("namespace"):
        return call
    function = call[call["type"]]
    name = _flat_name(call["namespace"], function["name"])
    return without(call, ("namespace",)) | {call["type"]: function | {"name": name}}


def _tool(tool: Body) -> Body:
    tool = without(tool, ("defer_loading", "allowed_callers", "output_schema", "async"))
    if (form := as_dict(tool.get("format"))).get("type") == "grammar":
        tool["format"] = {"type": "grammar", "grammar": without(form, ("type",))}
    return nested(tool)


def _flat_name(namespace: Any, name: Any) -> str:
    if not namespace or namespace == _DEFAULT_NAMESPACE:
        return str(name)
    flat = f"{namespace}__{name}"
    return flat if len(flat) <= _LONGEST_NAME else f"{digest(flat)[:8]}_{flat[9 - _LONGEST_NAME :]}"

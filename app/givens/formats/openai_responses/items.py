"""The items of the Responses API as messages of Chat Completions, and back."""

from typing import Any

from givens.core.chat.messages import (
    NATIVE,
    PARTS,
    RAN,
    Message,
    Part,
    calls_of,
    is_edited,
    is_system,
    is_tool_result,
    text_of,
)
from givens.core.text.jsontext import dumps
from givens.formats.base import Body, as_sent, invalid, native_of, providers_call
from givens.formats.checks import arguments_of, as_dict, as_list, objects, present, string, without
from givens.formats.translation import OWN, is_sealed

FORMAT = "responses"

_ROLES = ("user", "assistant", "system", "developer")
_FUNCTIONS = {"function_call": ("function", "arguments"), "custom_tool_call": ("custom", "input")}
# Tools that the provider defines and the client runs. Each call is kept as that of a custom tool named after it.
_BUILT_IN = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call", "mcp_approval_request")
_CLIENTS = (*_FUNCTIONS, *_BUILT_IN)
_RESULTS = (*(f"{kind}_output" for kind in _CLIENTS), "mcp_approval_response")
_UNREAD = ("image_generation_call", "item_reference", "program", "program_output")
_MODELS_OWN = ("reasoning", "item_reference", "program", "program_output", "tool_search_output", *_BUILT_IN)


def to_messages(items: list[Body], where: str = "input") -> list[Message]:
    messages: list[Message] = []
    replied: list[Body] = []
    for index, item in enumerate(items):
        kind, at = kind_of(item), f"{where}[{index}]"
        if not isinstance(kind, str):
            raise invalid(f"{at}.type", "must be a string")
        if kind == "message" and item.get("role") not in _ROLES:
            raise invalid(f"{at}.role", f"must be one of {', '.join(_ROLES)}")
        if item.get("role") == "assistant" or kind in _MODELS_OWN or _is_of_a_call(kind):
            replied.append(item)
            continue
        messages += [reply_of(replied, where)] if replied else []
        replied = []
        messages.append(_message(item, kind, at) | {NATIVE: {FORMAT: {"items": [item]}}})
    return [*messages, reply_of(replied, where)] if replied else messages


def reply_of(items: list[Body], where: str) -> Message:
    """One reply of the model's comes as several items."""
    spoken = [item for item in items if kind_of(item) == "message"]
    text = "".join(text_of({"content": _content(item.get("content"), f"{where}.content")}) for item in spoken)
    calls = [_call(item, where) for item in items if item.get("type") in _CLIENTS]
    own = any(OWN in str(item.get("id")) or is_sealed(item.get("encrypted_content")) for item in items)
    native: Body = {FORMAT: {"items": items, "own": own}}
    if ran := [
        _ran(item) for item in items if str(item.get("type")).endswith("_call") and item["type"] not in _CLIENTS
    ]:
        native[RAN] = ran
    if unread := [{"type": kind_of(item), "id": item.get("id")} for item in items if kind_of(item) in _UNREAD]:
        native[PARTS] = unread
    parts = [part for item in spoken for part in as_list(item.get("content"))]
    message: Message = {"role": "assistant", "content": text, NATIVE: native}
    if refusal := "".join(str(part.get("refusal") or "") for part in parts):
        message["refusal"] = refusal
    return message | {"content": text or None, "tool_calls": calls} if calls else message


def to_items(message: Message) -> list[Body]:
    native = native_of(message, FORMAT)
    if native.get("outside"):
        return []
    if "items" in native and not native.get("own"):
        if not is_edited(message):
            return list(native["items"])
        if message["role"] != "assistant":
            return [_edited(message, native["items"][0])]
    text = text_of(message)
    if is_tool_result(message):
        return [{"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}]
    if message["role"] == "assistant":
        text = text or str(message.get("refusal") or "")
        # An id would be refused without the reasoning that came with it.
        spoken: Body = next((item for item in reversed(native.get("items", ())) if kind_of(item) == "message"), {})
        said = without(spoken, ("type", "id", "status")) | {"role": "assistant", "content": text}
        return [*([said] if text else []), *map(call_item, calls_of(message))]
    return [_edited(message, {"role": message["role"]})]


def _edited(message: Message, item: Body) -> Body:
    """`item` with the message's content. The provider may hold the old words under its id."""
    item, content = without(item, ("id",)), message.get("content")
    if is_tool_result(message):
        if item["type"].removesuffix("_output") not in _FUNCTIONS:
            return item | {"output": text_of(message)} if isinstance(item.get("output"), str) else item
        attached = [part for part in as_list(item.get("output")) if part["type"] != "input_text"]
        text = text_of(message)
        return item | {"output": [{"type": "input_text", "text": text}, *attached] if attached else text}
    if not isinstance(content, list):
        return item | {"content": content or ""}
    sent = [(to_part(part, "content"), part) for part in as_list(item.get("content"))]
    return item | {"content": as_sent(content, sent, _input)}


def call_item(call: Body) -> Body:
    custom = as_dict(call.get("custom"))
    if custom.get("name") in _BUILT_IN:
        if custom["name"] == "mcp_approval_request":
            return arguments_of(custom) | {"type": custom["name"], "id": call.get("id")}
        return arguments_of(custom) | {"type": custom["name"], "call_id": call.get("id"), "status": "completed"}
    kind = "custom_tool_call" if custom else "function_call"
    fields = {"type": kind, "call_id": call.get("id"), "namespace": call.get("namespace")}
    return present(fields) | (custom or as_dict(call.get("function")))


def kind_of(item: Body) -> Any:
    return item.get("type") or ("item_reference" if "id" in item and "role" not in item else "message")


def with_instructions_kept(messages: list[Message]) -> list[Message]:
    """A session stores no system messages, but the provider's chain does. So they ride on the next message."""
    waiting: list[Body] = []
    carrier: Body | None = None
    for message in messages:
        if is_system(message):
            waiting += to_items(message)
        else:
            carrier = native_of(message, FORMAT)
            carrier["before"], waiting = waiting, []
    if carrier is not None:
        carrier["before"] += waiting
    return messages


def restored(stored: list[Message]) -> list[Message]:
    return [each for said in stored for each in (*to_messages(native_of(said, FORMAT).get("before", [])), said)]


def _is_of_a_call(kind: str) -> bool:
    """A call is part of a reply, and so is the output of one that the provider ran."""
    return kind.endswith("_call") or (kind.endswith("_call_output") and kind not in _RESULTS)


def _message(item: Body, kind: str, where: str) -> Message:
    if kind == "message":
        return {"role": item["role"], "content": _content(item.get("content"), f"{where}.content")}
    if kind not in _RESULTS:
        # Such as a compacted history. Like a system message, it is not read, and stays in every prompt.
        return {"role": "system", "content": ""}
    output = item.get("output", item.get("approve"))
    if kind.removesuffix("_output") in _FUNCTIONS:
        output = text_of({"content": _content(output, f"{where}.output")})
    elif not isinstance(output, str):
        output = "" if kind == "computer_call_output" else dumps(output).decode()
    answered = item.get("call_id") or item.get("approval_request_id") or item.get("id")
    return {"role": "tool", "tool_call_id": str(answered or ""), "content": output}


def _call(item: Body, where: str) -> Body:
    kind = item["type"]
    if kind in _BUILT_IN:
        details = {
            name: value for name, value in sorted(item.items()) if name not in ("type", "id", "call_id", "status")
        }
        custom = {"name": kind, "input": dumps(present(details)).decode()}
        return {"id": str(item.get("call_id") or item.get("id")), "type": "custom", "custom": custom}
    family, field = _FUNCTIONS[kind]
    function = {"name": string(item, "name", where), field: string(item, field, where)}
    return present(
        {"id": string(item, "call_id", where), "type": family, family: function, "namespace": item.get("namespace")}
    )


def _ran(item: Body) -> Body:
    """A generated image is in `result`, which is left out."""
    return providers_call(
        item.get("name") or item["type"].removesuffix("_call"),
        next(filter(None, map(item.get, ("arguments", "action", "queries", "code", "revised_prompt"))), None),
        next(filter(None, map(item.get, ("error", "output", "outputs", "results", "status"))), None),
    )


def _content(content: Any, where: str) -> str | list[Part]:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise invalid(where, "must be a string or a list of parts")
    return [to_part(part, f"{where}[{index}]") for index, part in enumerate(objects(content, where))]


def to_part(part: Body, where: str) -> Part:
    """What Chat Completions has no equal for stays as it is."""
    kind = string(part, "type", where)
    if kind in ("input_text", "output_text", "text"):
        return {"type": "text", "text": string(part, "text", where)}
    if kind == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"], "detail": part.get("detail") or "auto"}}
    if kind == "input_file" and not part.get("file_url"):
        return {
            "type": "file",
            "file": present({name: part.get(name) for name in ("filename", "file_data", "file_id")}),
        }
    return part


def _input(part: Part) -> Body:
    match part["type"]:
        case "text":
            return {"type": "input_text", "text": part["text"]}
        case "image_url":
            image = as_dict(part.get("image_url"))
            return {"type": "input_image", "image_url": image.get("url"), "detail": image.get("detail", "auto")}
        case "file":
            return {"type": "input_file"} | as_dict(part.get("file"))
    return part

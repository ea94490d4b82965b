"""Anthropic's messages as those of Chat Completions."""

from typing import Any

from givens.core.chat.messages import NATIVE, PARTS, RAN, Message, Part, is_tool_result
from givens.core.text.jsontext import dumps
from givens.formats.base import Body, invalid, providers_call
from givens.formats.checks import (
    NUMBER,
    arguments_of,
    as_dict,
    check_model,
    check_types,
    objects,
    present,
    string,
    without,
)
from givens.service.turn.plan import Chat

FORMAT = "messages"
_TYPES = {
    "stream": (bool,), "max_tokens": (int,), "temperature": NUMBER, "top_p": NUMBER, "tool_choice": (dict,),
    "system": (str, list), "output_config": (dict,), "stop_sequences": (list,),
}  # fmt: skip
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_READ = ("text", "thinking", "tool_use", "tool_result")
"""The endings of the types of block that a message's text and calls account for."""
MARK = "cache_control"


def parse_messages(body: Body) -> Chat:
    model = check_model(body)
    check_types(body, _TYPES)
    if not (sent := objects(body.get("messages"), "messages")):
        raise invalid("messages", "must be a list with at least one message")
    messages: list[Message] = []
    if system := body.get("system"):
        text = "\n".join(_texts(_blocks(system, "system")))
        messages.append({"role": "system", "content": text, NATIVE: {FORMAT: {"outside": True}}})
    for index, message in enumerate(sent):
        messages += to_chat(message, f"messages[{index}]", after_result=bool(messages) and is_tool_result(messages[-1]))

    tools = [_tool(tool) for tool in objects(body.get("tools"), "tools")]
    choice = as_dict(body.get("tool_choice"))
    kind = str(choice.get("type"))
    schema = as_dict(as_dict(body.get("output_config")).get("format") or body.get("output_format")).get("schema")
    options = {name: body.get(name) for name in ("max_tokens", "temperature", "top_p")}
    options["stop"] = body.get("stop_sequences") or None
    if schema:
        options["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    if functions := [tool for tool in tools if "function" in tool]:
        named = {"type": "function", "function": {"name": choice.get("name")}}
        options |= {"tools": functions, "tool_choice": named if kind == "tool" else _CHOICES.get(kind)}
        options["parallel_tool_calls"] = False if choice.get("disable_parallel_tool_use") else None
    return Chat(
        model=model,
        messages=messages,
        tools=[] if kind == "none" else tools,
        needs_data=bool(schema) or kind in ("any", "tool"),
        max_tokens=body.get("max_tokens"),
        stream=bool(body.get("stream")),
        options=present(options),
    )


def to_chat(message: Body, where: str, *, after_result: bool = False) -> list[Message]:
    """Several, if it holds tool results. The first keeps the message's other fields, such as `output_config`."""
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "system"):
        raise invalid(f"{where}.role", "must be one of user, assistant, system")
    # A system message may do no more than set the effort.
    parts = _split(role, [] if role == "system" and content is None else content, f"{where}.content")
    kept: Body = {"apart": True} if after_result and role == "user" and isinstance(content, list) else {}
    if fields := without(message, ("role", "content")):
        kept["fields"] = fields
    if content is None:
        kept["bare"] = True
    if kept:
        parts[0].setdefault(NATIVE, {}).setdefault(FORMAT, {}).update(kept)
    return parts


def _split(role: str, content: Any, where: str) -> list[Message]:
    blocks = _blocks(content, where)
    if isinstance(content, str):
        return [{"role": role, "content": content}]
    if role != "user":
        said: Message = {"role": role, "content": "".join(_texts(blocks)), NATIVE: {FORMAT: {"blocks": blocks}}}
        if ran := _ran(blocks):
            said[NATIVE][RAN] = ran
        if others := [{"type": block["type"]} for block in blocks if not block["type"].endswith(_READ)]:
            said[NATIVE][PARTS] = others
        calls = [_call(block, where) for block in blocks if block["type"] == "tool_use" and role == "assistant"]
        return [said | {"content": said["content"] or None, "tool_calls": calls} if calls else said]
    results = [_result(block, where) for block in blocks if block["type"] == "tool_result"]
    rest = [block for block in blocks if block["type"] != "tool_result"]
    user = {"role": "user", "content": [to_part(block) for block in rest], NATIVE: {FORMAT: {"blocks": rest}}}
    return [*results, user] if rest or not results else results


def tool_use(call: Body) -> Body:
    function = call.get("function") or call.get("custom") or {}
    return {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": arguments_of(function)}


def _blocks(content: Any, where: str) -> list[Body]:
    if not isinstance(content, str | list):
        raise invalid(where, "must be a string or a list of blocks")
    blocks = objects(as_blocks(content), where)
    for index, block in enumerate(blocks):
        if string(block, "type", f"{where}[{index}]") == "text":
            string(block, "text", f"{where}[{index}]")
    return blocks


def as_blocks(content: str | list[Body]) -> list[Body]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(blocks: list[Body]) -> list[str]:
    return [block["text"] for block in blocks if block["type"] == "text"]


def _call(block: Body, where: str) -> Body:
    function = {"name": string(block, "name", where), "arguments": dumps(block.get("input") or {}).decode()}
    return {"id": string(block, "id", where), "type": "function", "function": function}


def _ran(blocks: list[Body]) -> list[Body]:
    """The calls of server and MCP tools, whose results are in the same message."""
    outputs = {str(block["tool_use_id"]): _output(block.get("content")) for block in blocks if "tool_use_id" in block}
    calls = (block for block in blocks if block["type"].endswith("_tool_use"))
    return [providers_call(call.get("name"), call.get("input"), outputs.get(str(call.get("id")))) for call in calls]


def _output(content: Any) -> Any:
    """Of a search's results only the address is kept, since their text is encrypted."""
    if not isinstance(content, list):
        return content
    return "\n".join(str(block.get("text") or block.get("url") or "") for block in map(as_dict, content))


def _result(block: Body, where: str) -> Message:
    text = "\n".join(_texts(_blocks(block.get("content") or "", f"{where}.content")))
    native = {FORMAT: {"blocks": [block]}}
    return {"role": "tool", "tool_call_id": string(block, "tool_use_id", where), "content": text, NATIVE: native}


def _tool(tool: Body) -> Body:
    if "input_schema" not in tool:
        return tool
    function = {name: tool.get(name) for name in ("name", "description", "strict")}
    return present({"annotations": tool.get("annotations")}) | {
        "type": "function",
        "function": present(function | {"parameters": tool["input_schema"]}),
    }


def to_part(block: Body) -> Part:
    """What Chat Completions has no equal for stays as it is, less the cache mark, which moves on every turn."""
    kind, source = block["type"], as_dict(block.get("source"))
    data = f"data:{source.get('media_type')};base64,{source.get('data')}" if source.get("type") == "base64" else None
    if kind == "text":
        return {"type": "text", "text": block["text"]}
    if kind == "image" and (url := data or source.get("url")):
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "document" and data and not (block.get("citations") or block.get("context")):
        return {"type": "file", "file": present({"filename": block.get("title"), "file_data": data})}
    return without(block, (MARK,))

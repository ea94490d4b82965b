"""Anthropic's messages as those of Chat Completions, and back."""

import re
from typing import Any

from givens.core.chat.messages import NATIVE, RAN, Message, Part, calls_of, is_system, is_tool_result, text_of
from givens.core.text.jsontext import dumps
from givens.formats.base import Body, invalid, native_of, providers_call
from givens.formats.checks import NUMBER, arguments_of, as_dict, check_model, check_types, objects, present, string
from givens.service.turn.plan import Chat

FORMAT = "messages"
_TYPES = {
    "stream": (bool,), "max_tokens": (int,), "temperature": NUMBER, "top_p": NUMBER, "tool_choice": (dict,),
    "system": (str, list), "output_config": (dict,), "stop_sequences": (list,),
}  # fmt: skip
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
_MARK = "cache_control"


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
        messages += to_chat(message, f"messages[{index}]")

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


def to_chat(message: Body, where: str) -> list[Message]:
    """Several, if it holds tool results."""
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "system"):
        raise invalid(f"{where}.role", "must be one of user, assistant, system")
    blocks = _blocks(content, where := f"{where}.content")
    if isinstance(content, str):
        return [{"role": role, "content": content}]
    if role != "user":
        said: Message = {"role": role, "content": "".join(_texts(blocks)), NATIVE: {FORMAT: {"blocks": blocks}}}
        if ran := _ran(blocks):
            said[NATIVE][RAN] = ran
        calls = [_call(block, where) for block in blocks if block["type"] == "tool_use" and role == "assistant"]
        return [said | {"content": said["content"] or None, "tool_calls": calls} if calls else said]
    results = [_result(block, where) for block in blocks if block["type"] == "tool_result"]
    rest = [block for block in blocks if block["type"] != "tool_result"]
    user = {"role": "user", "content": [_part(block) for block in rest], NATIVE: {FORMAT: {"blocks": rest}}}
    return [*results, user] if rest or not results else results


def with_view(body: Body, view: list[Message]) -> Body:
    messages: list[Body] = []
    leading: list[Body] = []
    after_result = False
    for message in view:
        if native_of(message, FORMAT).get("outside"):
            continue
        content = _content(message)
        role = "system" if is_system(message) else "assistant" if message["role"] == "assistant" else "user"
        if role == "system" and not messages:
            leading += _as_blocks(content)
        elif role == "user" and after_result:
            messages[-1]["content"] = [*messages[-1]["content"], *_as_blocks(content)]
        else:
            messages.append({"role": role, "content": content})
        after_result = is_tool_result(message)
    _keep_marks(messages, body["messages"])
    system = {"system": [*_as_blocks(body.get("system") or []), *leading]} if leading else {}
    return body | system | {"messages": messages}


def tool_use(call: Body) -> Body:
    function = call.get("function") or call.get("custom") or {}
    return {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": arguments_of(function)}


def _blocks(content: Any, where: str) -> list[Body]:
    if not isinstance(content, str | list):
        raise invalid(where, "must be a string or a list of blocks")
    blocks = objects(_as_blocks(content), where)
    for index, block in enumerate(blocks):
        if string(block, "type", f"{where}[{index}]") == "text":
            string(block, "text", f"{where}[{index}]")
    return blocks


def _as_blocks(content: str | list[Body]) -> list[Body]:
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
    return {"type": "function", "function": present(function | {"parameters": tool["input_schema"]})}


def _part(block: Body) -> Part:
    """What Chat Completions has no equal for stays as it is, less the cache mark, which moves on every turn."""
    kind, source = block["type"], as_dict(block.get("source"))
    data = f"data:{source.get('media_type')};base64,{source.get('data')}" if source.get("type") == "base64" else None
    if kind == "text":
        return {"type": "text", "text": block["text"]}
    if kind == "image" and (url := data or source.get("url")):
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "document" and data and not (block.get("citations") or block.get("context")):
        return {"type": "file", "file": present({"filename": block.get("title"), "file_data": data})}
    return _unmarked(block)


def _block(part: Part) -> Body:
    if part["type"] == "image_url":
        return {"type": "image", "source": _source(as_dict(part.get("image_url")).get("url"))}
    if part["type"] == "file" and (file := as_dict(part.get("file"))).get("file_data"):
        return present({"type": "document", "source": _source(file["file_data"]), "title": file.get("filename")})
    return part


def _source(url: Any) -> Body:
    if isinstance(url, str) and (found := _DATA_URL.match(url)):
        return {"type": "base64", "media_type": found[1], "data": url[found.end() :]}
    return {"type": "url", "url": url}


def _content(message: Message) -> str | list[Body]:
    blocks: list[Body] | None = native_of(message, FORMAT).get("blocks")
    if blocks is not None:
        return blocks
    text = text_of(message)
    if is_tool_result(message):
        return [{"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": text}]
    if calls := calls_of(message):
        return [*_as_blocks(text or []), *map(tool_use, calls)]
    return [_block(part) for part in message["content"]] if isinstance(message.get("content"), list) else text


def _keep_marks(messages: list[Body], sent: list[Body]) -> None:
    """Anthropic takes four cache marks at most, and a view keeps old ones. It gets no more than the client sent."""
    left = sum(_MARK in block for message in sent for block in _as_blocks(message["content"]))
    mark = next((block.get(_MARK) for block in _as_blocks(sent[-1]["content"])[-1:]), None)
    if mark and (last := _as_blocks(messages[-1]["content"])):
        messages[-1]["content"] = [*last[:-1], last[-1] | {_MARK: mark}]
    for message in reversed(messages):
        if isinstance(message["content"], list):
            kept = []
            for block in reversed(message["content"]):
                left -= _MARK in block
                kept.append(_unmarked(block) if left < 0 else block)
            message["content"] = kept[::-1]


def _unmarked(block: Body) -> Body:
    return {name: value for name, value in block.items() if name != _MARK}

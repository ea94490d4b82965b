"""The shapes in which teams keep their conversations, each brought to one: a request with its reply at the end."""

from contextlib import suppress
from typing import Any

from givens.core.text.jsontext import loads
from givens.evals.replay.conversations import RowError, lower_keys, plain_messages
from givens.formats.base import Body
from givens.formats.checks import as_dict, as_list

EXPECTED = (
    'a row must be an object like {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": '
    '"Hello"}]}: a request to Chat Completions, Responses or Messages, perhaps with its `response`, or else come from '
    "an export of ChatGPT, LiteLLM, Langfuse, ShareGPT or Givens"
)
# LiteLLM's spend logs have the first, a batch's file the last, and Langfuse keeps a request with tools in `input`.
_REQUESTS = ("proxy_server_request", "request", "request_body", "input", "body")
_HISTORIES = ("messages", "input", "conversation")
_REPLIES = ("response", "response_body", "output")
# Langfuse spells its fields in both ways.
_TRACED = ("traceid", "trace_id", "projectid", "project_id")
_SPEAKERS = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant"}


def request_in(row: Any) -> Body | None:
    """None if the row is of a known shape, and has nothing to play."""
    if not isinstance(row, dict):
        raise RowError(EXPECTED)
    if "mapping" in row:
        return _chatgpt(row)
    if "conversations" in row:
        return _sharegpt(row)
    logged = "call_type" in row or any(name in row for name in _TRACED)
    if logged and _is_no_chat(row):
        return None
    inner = (lower_keys(as_dict(_parsed(row.get(name)))) for name in _REQUESTS)
    body = next((body for body in inner if any(map(body.get, _HISTORIES))), row)
    name = next((name for name in _HISTORIES if body.get(name)), None)
    if name is None and (logged or any(name in body for name in _HISTORIES)):
        return None
    if name is None:
        raise RowError(EXPECTED)
    said = _parsed(body[name])
    if name == "input" and isinstance(body[name], str) and not _is_history(said):
        # Without a model's name it is a row of some data set, or the input of a whole trace.
        if not (body.get("model") or logged):
            raise RowError(EXPECTED)
        said = [{"role": "user", "content": body[name]}]
    if not isinstance(said, list) and logged:
        return None
    if not isinstance(said, list):
        raise RowError(EXPECTED)
    reply = _reply(next((row[name] for name in _REPLIES if row.get(name)), None))
    model = body.get("model") or row.get("model") or row.get("provided_model_name")
    tools = as_dict(_parsed(row.get("model_parameters"))).get("tools")
    return body | {"model": model, "tools": _parsed(body.get("tools") or tools), "messages": said, "reply": reply}


def _is_no_chat(row: Body) -> bool:
    kind = str(row.get("call_type") or "completion")
    is_chat = "text_" not in kind and any(word in kind for word in ("completion", "responses", "messages"))
    failed = row.get("status") == "failure" or row.get("level") == "ERROR"
    redacted = "redacted-by-litellm" in str(row.get("messages") or row.get("input"))[:200]
    return not is_chat or failed or redacted or str(row.get("type") or "generation").lower() != "generation"


def _is_history(value: Any) -> bool:
    return any(isinstance(one, dict) and {"role", "type"} & lower_keys(one).keys() for one in as_list(value))


def _parsed(value: Any) -> Any:
    """A database's export holds JSON as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return loads(value)
    return value


def _reply(logged: Any) -> list[Body]:
    response = _parsed(logged)
    match response:
        case {"body": dict(inner)}:
            return _reply(inner)
        case {"choices": [{"message": dict(message)}, *_]} | {"message": {"role": str()} as message}:
            return plain_messages({"messages": [{"role": "assistant"} | message]})
        case {"output": list(items)} | ([{"role": _} | {"type": _}, *_] as items):
            return plain_messages({"messages": items})
        case {"role": str()}:
            return plain_messages({"messages": [response | {"type": None}]})
        case {"type": "message" | "function_call"}:
            return _reply([response])
        case None | {"error": _} | {"choices": []}:
            return []
    if isinstance(logged, str) and response != {}:
        return [{"role": "assistant", "content": logged}]
    raise RowError("its response is neither a text, a message, nor a response of one of the three APIs")


def _sharegpt(row: Body) -> Body:
    messages: list[Body] = []
    for said in map(lower_keys, as_list(_parsed(row["conversations"]))):
        if not isinstance(said, dict):
            raise RowError('`conversations` must hold objects like {"from": "human", "value": "Hi"}')
        speaker, text = str(said.get("from")).strip().lower(), said.get("value")
        if "role" in said:
            messages.append(said)
        elif speaker == "function_call":
            called = as_dict(_parsed(text))
            block = {"type": "tool_use", "id": f"call_{len(messages)}", "name": called.get("name")}
            messages.append({"role": "assistant", "content": [block | {"input": _parsed(called.get("arguments"))}]})
        elif speaker == "observation":
            block = {"type": "tool_result", "tool_use_id": f"call_{len(messages) - 1}", "content": text}
            messages.append({"role": "user", "content": [block]})
        else:
            messages.append({"role": _SPEAKERS.get(speaker, speaker), "content": text})
    tools = [as_dict(as_dict(tool).get("function", tool)) for tool in as_list(_parsed(row.get("tools")))]
    tools = [tool | {"input_schema": tool.get("parameters", {})} for tool in tools]
    return {"model": row.get("model"), "system": row.get("system"), "tools": tools, "messages": messages}


def _chatgpt(row: Body) -> Body:
    """The branch that the user saw last, without what ChatGPT said to its own tools."""
    nodes = {name: as_dict(node) for name, node in as_dict(row["mapping"]).items()}
    leaves = [name for name, node in nodes.items() if not node.get("children")]
    at, model = str(row.get("current_node") or (leaves and leaves[-1])), None
    messages: list[Body] = []
    while node := nodes.pop(at, None):
        message, at = as_dict(node.get("message")), str(node.get("parent"))
        role, content = as_dict(message.get("author")).get("role"), as_dict(message.get("content"))
        metadata = as_dict(message.get("metadata"))
        model = model or metadata.get("model_slug")
        hidden = metadata.get("is_visually_hidden_from_conversation") or message.get("recipient") not in (None, "all")
        if content.get("content_type") == "user_editable_context":
            texts = (content.get(name) for name in ("user_profile", "user_instructions"))
            messages.append({"role": "system", "content": "\n".join(map(str, filter(None, texts)))})
        elif role in ("system", "user", "assistant") and not hidden and any(as_list(content.get("parts"))):
            parts = [_chatgpt_part(part) for part in content["parts"] if part]
            text = parts[0].get("text") if len(parts) == 1 else None
            messages.append({"role": role, "content": text or parts})
    return {"model": model, "messages": messages[::-1]}


def _chatgpt_part(part: Any) -> Body:
    """The export has only the address of a picture or a recording, and a transcript beside the latter."""
    if isinstance(text := as_dict(part).get("text", part), str):
        return {"type": "text", "text": text}
    return {"type": "file", "file": {"file_id": as_dict(part).get("asset_pointer")}}

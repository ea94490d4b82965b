"""A view, as the messages of a request to Anthropic."""

import re
from itertools import groupby
from typing import Any

from givens.core.chat.messages import Message, Part, calls_of, is_edited, is_moved, is_system, is_tool_result, text_of
from givens.formats.anthropic.request import FORMAT, MARK, as_blocks, to_part, tool_use
from givens.formats.base import Body, as_sent, native_of
from givens.formats.checks import as_dict, as_list, present, without

THINKING = ("thinking", "redacted_thinking")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")


def with_view(body: Body, view: list[Message]) -> Body:
    messages: list[Body] = []
    after_result = False
    for message in view:
        native = native_of(message, FORMAT)
        if native.get("outside"):
            continue
        content = content_of(message)
        role = "system" if is_system(message) else "assistant" if message["role"] == "assistant" else "user"
        if role == "user" and after_result and isinstance(content, list) and not native.get("apart"):
            messages[-1]["content"] = [*messages[-1]["content"], *content]
        elif content or not is_moved(message):
            said = {} if native.get("bare") else {"content": content}
            messages.append({"role": role} | said | native.get("fields", {}))
        after_result = is_tool_result(message)
    # A server that took the client's own order needs no other.
    if any(message["role"] == "system" for message in messages) and _placed(body["messages"]) == body["messages"]:
        messages = _placed(messages)
    return body | {"messages": _marked(messages, body["messages"])}


def content_of(message: Message) -> str | list[Body]:
    blocks: list[Body] | None = native_of(message, FORMAT).get("blocks")
    if blocks is not None and not is_edited(message):
        return [block for block in blocks if block["type"] not in THINKING] if is_moved(message) else blocks
    text, content = text_of(message), message.get("content")
    if is_tool_result(message):
        result = blocks[0] if blocks else {"type": "tool_result", "tool_use_id": message.get("tool_call_id")}
        attached = [block for block in as_list(result.get("content")) if block["type"] != "text"]
        return [result | {"content": [*as_blocks(text or []), *attached] if attached else text}]
    if calls := calls_of(message):
        return [*as_blocks(text or []), *map(tool_use, calls)]
    if not isinstance(content, list):
        return text
    return as_sent(content, [(to_part(block), block) for block in blocks or ()], _block)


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


def _placed(messages: list[Body]) -> list[Body]:
    """A system message with content must stand last or just before a reply. A brief may have dropped that reply."""
    placed: list[Body] = []
    waiting: list[Body] = []
    for role, group in groupby(messages, key=lambda message: message["role"]):
        run = list(group)
        if role == "system" and (waiting or not placed or any(message.get("content") for message in run)):
            waiting += run
        elif role == "user":
            waiting = [message for message in waiting if message.get("clear_at") != "next_user_message"]
            placed += run
        else:
            placed, waiting = [*placed, *waiting, *run], []
    return [*placed, *waiting]


def _marked(messages: list[Body], sent: list[Body]) -> list[Body]:
    """Anthropic takes four cache marks at most, the long-lived ones first. So only this request's own marks stay.

    The one that ends the client's messages ends the view.
    """
    own = {id(block) for message in sent for block in as_list(message.get("content"))}
    last: Any = next((message["content"] for message in reversed(sent) if message.get("content")), [])
    ending = last[-1] if isinstance(last, list) and last and last[-1].get(MARK) else None
    own.discard(id(ending))

    def kept(block: Body) -> Body:
        if id(block) not in own:
            return _unmarked(block)
        own.discard(id(block))
        return block

    marked = [
        message | {"content": list(map(kept, content))}
        if isinstance(content := message.get("content"), list)
        else message
        for message in messages
    ]
    if ending and (end := next((message for message in reversed(marked) if message.get("content")), None)):
        *before, block = as_blocks(end["content"])
        end["content"] = [*before, block | {MARK: ending[MARK]}]
    return marked


def _unmarked(block: Body) -> Body:
    if block.get("type") == "tool_result" and isinstance(block.get("content"), list):
        block = block | {"content": list(map(_unmarked, block["content"]))}
    return without(block, (MARK,)) if MARK in block else block

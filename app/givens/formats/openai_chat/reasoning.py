"""The fields that servers add to a reply, and want to see again."""

from typing import Any

from givens.core.chat.messages import Message
from givens.formats.base import Body
from givens.formats.checks import as_dict

_STANDARD = (
    "role", "content", "refusal", "tool_calls", "function_call", "annotations", "audio", "images",
    "provider_specific_fields",
)  # fmt: skip
_OF_A_CALL = ("index", "id", "type", "function", "custom")


def own_fields(message: Body) -> Body:
    """Of a reply, or of a piece of one."""
    return {name: value for name, value in message.items() if name not in _STANDARD and value not in (None, [], {})}


def own_call_fields(call: Body) -> Body:
    return {name: value for name, value in call.items() if name not in _OF_A_CALL and value is not None}


def add_piece(fields: Body, delta: Body) -> None:
    """Texts are gathered in lists, which `joined` turns back into texts."""
    for name, value in own_fields(delta).items():
        fields.setdefault(name, []).append(value)


def joined(fields: Body) -> Body:
    whole: Body = {}
    for name, pieces in fields.items():
        if all(isinstance(piece, str) for piece in pieces):
            whole[name] = "".join(pieces)
        elif all(isinstance(piece, list) for piece in pieces):
            entries = [entry for piece in pieces for entry in piece]
            whole[name] = _thinking_blocks(entries) if name == "thinking_blocks" else entries
        else:
            whole[name] = pieces[-1]
    return whole


def with_reasoning_throughout(messages: list[Message], *, always: bool = False) -> list[Message]:
    """DeepSeek wants `reasoning_content` on every reply once it is on one, and the proxy's own replies have none."""
    if not (always or any("reasoning_content" in message for message in messages)):
        return messages
    return [
        message | {"reasoning_content": ""}
        if message.get("role") == "assistant" and message.get("reasoning_content") is None
        else message
        for message in messages
    ]


def _thinking_blocks(pieces: list[Any]) -> list[Body]:
    """LiteLLM streams each of Claude's blocks in pieces. The last has the signature, and may repeat the text."""
    blocks: list[Body] = []
    text = ""
    for piece in map(as_dict, pieces):
        more = str(piece.get("thinking") or "")
        if piece.get("type") == "redacted_thinking":
            blocks.append(piece)
        elif piece.get("signature"):
            blocks.append(piece | {"thinking": text if more == text else text + more})
            text = ""
        else:
            text += more
    return blocks

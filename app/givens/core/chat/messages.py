"""Messages, in the shape of OpenAI's Chat Completions. Adapters translate every other wire format to it."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

from givens.core.text.jsontext import dumps

Message: TypeAlias = dict[str, Any]
Part: TypeAlias = dict[str, Any]

NATIVE = "_givens_native"
"""The key under which an adapter keeps a message as the client sent it, to send it on unchanged."""
RAN = "ran"
"""Under `NATIVE`: the calls that the provider ran itself during a reply, each with `name`, `input` and `output`."""
PARTS = "parts"
"""Under `NATIVE`: what a reply holds besides text and calls, such as a generated image, each with its `type`."""
EDITED = "edited"
"""Under `NATIVE`: the content has changed, so the adapter takes only the other fields from the client's copy."""
MOVED = "moved"
"""Under `NATIVE`: what stands before the message has changed, which voids a signature on its reasoning."""

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)", re.DOTALL)
# Both err on the high side, so that a prompt which is thought to fit does.
_BYTES_PER_TOKEN = 3.5
_TOKENS_PER_ATTACHMENT = 1000


def is_system(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def is_tool_result(message: Message) -> bool:
    return message["role"] in ("tool", "function")


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def spoken_text(message: Message) -> str:
    """What a reply says, without the reasoning that some models put first."""
    return _THINKING.sub("", text_of(message)).strip()


def attachments_of(message: Message) -> list[Part]:
    """All that is not text. A reply's audio, refusal and images count, wherever its format has them."""
    content = message.get("content")
    if len(message) == 2 and type(content) is str:
        return []
    parts = [part for part in content if part.get("type") != "text"] if isinstance(content, list) else []
    if message.get("role") != "assistant":
        return parts
    beside = [{"type": name, name: message[name]} for name in ("audio", "refusal", "images") if message.get(name)]
    return [*(part for part in parts if part["type"] != "thinking"), *beside, *message.get(NATIVE, {}).get(PARTS, ())]


def calls_of(message: Message) -> list[dict[str, Any]]:
    if legacy := message.get("function_call"):
        return [{"id": legacy.get("name"), "function": legacy}]
    return message.get("tool_calls") or []


def ran_by_provider(message: Message) -> list[dict[str, str]]:
    calls: list[dict[str, str]] = message.get(NATIVE, {}).get(RAN, [])
    return calls


def without_native(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != NATIVE}


def with_content(message: Message, content: str | list[Part] | None) -> Message:
    """A copy that says something else, and keeps every other field that the client sent."""
    return _flagged(message, EDITED) | {"content": content}


def all_without_native(messages: Iterable[Message]) -> list[Message]:
    """Only a message that has the key is copied."""
    return [without_native(message) if NATIVE in message else message for message in messages]


def moved(message: Message) -> Message:
    """A client's message, for use in a brief."""
    if "thinking_blocks" in message:
        # Claude's signed thinking, as LiteLLM puts it into a chat completion.
        message = {key: value for key, value in message.items() if key != "thinking_blocks"}
    return _flagged(message, MOVED) if message["role"] == "assistant" else message


def is_edited(message: Message) -> bool:
    return EDITED in message.get(NATIVE, ())


def is_moved(message: Message) -> bool:
    return MOVED in message.get(NATIVE, ())


def _flagged(message: Message, flag: str) -> Message:
    return message | {NATIVE: message[NATIVE] | {flag: True}} if NATIVE in message else message


def wrapped(message: Message, before: str, after: str) -> Message:
    """A copy of a user message with text added at either end."""
    content = message.get("content") or ""
    if isinstance(content, str):
        content = "\n\n".join(filter(None, (before, content, after)))
    elif len(content) == 1 and content[0].get("type") == "text":
        # A client that marks its last message for the cache sends it as one part first, and as a string later.
        content = [content[0] | {"text": "\n\n".join(filter(None, (before, content[0]["text"], after)))}]
    else:
        head, tail = ([{"type": "text", "text": text}] if text else [] for text in (before, after))
        content = [*head, *content, *tail]
    return with_content(message, content)


def tokens_in_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return int(size / _BYTES_PER_TOKEN) + 1


def tokens_in(messages: Iterable[Message]) -> int:
    """An estimate: the proxy does not know each model's tokenizer."""
    total = 0.0
    for message in messages:
        # Most messages are plain text, and a long session has a thousand of them on every turn.
        if len(message) == 2 and type(content := message.get("content")) is str and content.isascii():
            total += 5 + len(content) // _BYTES_PER_TOKEN
            continue
        total += 4 + tokens_in_text(text_of(message)) + _TOKENS_PER_ATTACHMENT * len(attachments_of(message))
        if calls := calls_of(message):
            total += int(len(dumps(calls)) / _BYTES_PER_TOKEN)
    return int(total)

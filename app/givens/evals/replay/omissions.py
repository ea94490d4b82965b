"""What a prompt lacks of the messages that the client sent. It goes by the text alone, and trusts no ledger."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from givens.core.chat.messages import Message, attachments_of, calls_of, is_system, is_tool_result, spoken_text, text_of
from givens.core.text.jsontext import dumps

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_TELLING_LENGTH = 40
"""A shorter reply, such as "Yes", could stand in any sentence by chance, so it must have its own lines."""


@dataclass(frozen=True, slots=True)
class Omission:
    what: str
    """`reply`, `user text`, `system text`, `tool result`, `tool call`, `attachment` or `name`."""
    text: str
    reply: int | None = None
    """The number of the reply that it is, or is part of, counted from 1."""


def omissions(received: Sequence[Message], sent: Sequence[Message]) -> list[Omission]:
    """A reply is left out unless all of it is there. The user's text is compared sentence by sentence."""
    intact = {dumps(message) for message in sent}
    text = "\n".join(map(text_of, sent))
    words, lines = _words(text), _lines(text)
    calls = {dumps(call) for message in sent for call in calls_of(message)}
    parts = {dumps(part) for message in sent for part in attachments_of(message)}
    names = {message.get("name") for message in sent}

    found, replies = [], 0
    for message in received:
        replies += message["role"] == "assistant"
        if dumps(message) in intact:
            continue
        if message["role"] == "assistant":
            reply = spoken_text(message)
            if reply and not (_words(reply) in words if len(reply) >= _TELLING_LENGTH else _lines(reply) in lines):
                found.append(Omission("reply", reply, replies))
            lost = (dumps(call) for call in calls_of(message) if dumps(call) not in calls)
            found += [Omission("tool call", call.decode(), replies) for call in lost]
        else:
            what = "system text" if is_system(message) else "tool result" if is_tool_result(message) else "user text"
            sentences = map(_words, _SENTENCE_END.split(text_of(message)))
            if missing := [sentence for sentence in sentences if sentence not in words]:
                found.append(Omission(what, "\n".join(missing)))
        found += [Omission("attachment", part["type"]) for part in attachments_of(message) if dumps(part) not in parts]
        if (name := message.get("name")) and name not in names and name not in words:
            found.append(Omission("name", name))
    return list(dict.fromkeys(found))


def _words(text: str) -> str:
    return " ".join(text.split())


def _lines(text: str) -> str:
    return "".join(f"\n{_words(line)}" for line in text.splitlines() if line.strip()) + "\n"

"""Context: text that the app, not the user, put into a user's message, between delimiters that it has declared."""

from collections.abc import Sequence

from givens.core.chat.history import Step
from givens.core.chat.messages import Message, attachments_of, text_of, wrapped
from givens.core.text.segments import Delimiters, take_context


def context_of(steps: Sequence[Step], delimiters: Delimiters) -> list[str]:
    users = (message for step in steps for message in step.messages if message["role"] == "user")
    return [passage for message in users for passage in take_context(text_of(message), delimiters)[1]]


def without_context(messages: Sequence[Message], delimiters: Delimiters) -> Sequence[Message]:
    """Where there is nothing else, the context is a tool's output, and stays."""
    kept = []
    for message in messages:
        own, passages = take_context(text_of(message), delimiters) if message["role"] == "user" else ("", [])
        if not passages:
            kept.append(message)
        elif parts := attachments_of(message):
            kept.append(wrapped({"role": "user", "content": parts}, "", own.strip()))
        elif own.strip():
            kept.append({"role": "user", "content": own.strip()})
    return kept or messages

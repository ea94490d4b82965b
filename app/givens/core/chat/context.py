"""Context: text that the app, not the user, put into a user's message, between delimiters that it has declared."""

from collections.abc import Sequence

from givens.core.chat.history import Step
from givens.core.chat.messages import text_of
from givens.core.text.segments import Delimiters, take_context


def context_of(steps: Sequence[Step], delimiters: Delimiters) -> list[str]:
    users = (message for step in steps for message in step.messages if message["role"] == "user")
    return [passage for message in users for passage in take_context(text_of(message), delimiters)[1]]

"""Staged exchanges: a user's message and a reply that the app wrote itself, to hand over files or give an example.

Apps move and rewrite them from one request to the next, as they do system messages. So they are read as system
messages, which confirm nothing and stay in every prompt, and get their own roles back on the way to the model.
"""

from collections.abc import Sequence
from itertools import pairwise

from givens.core.chat.messages import NATIVE, Message, calls_of, text_of

_STAGED = "staged"


def set_aside(messages: list[Message], openings: tuple[str, ...]) -> list[Message]:
    """An exchange is staged if either of its messages begins with one of `openings`."""
    if not openings:
        return messages
    read = list(messages)
    # A reply that ends the request is the start of the model's own.
    for at, (asked, replied) in enumerate(pairwise(messages[:-1])):
        is_exchange = (asked["role"], replied["role"]) == ("user", "assistant") and not calls_of(replied)
        if is_exchange and any(text_of(message).lstrip().startswith(openings) for message in (asked, replied)):
            read[at : at + 2] = _as_system(asked), _as_system(replied)
    return read if any(message["role"] == "user" for message in read) else messages


def put_back(messages: Sequence[Message]) -> list[Message]:
    return [message.get(NATIVE, {}).get(_STAGED, message) for message in messages]


def _as_system(message: Message) -> Message:
    return {"role": "system", "content": text_of(message), NATIVE: {_STAGED: message}}

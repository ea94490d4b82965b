"""A request's messages as steps that alternate: what came in, then what was replied.

A step's digest leaves out what clients change from one request to the next: system messages, reasoning, whitespace
around text, marked context, the ids of tool calls, and the contents of tool results, which agents shorten.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import takewhile
from typing import Any

from givens.core.chat.messages import (
    Message,
    attachments_of,
    calls_of,
    is_system,
    is_tool_result,
    spoken_text,
    text_of,
    tokens_in,
)
from givens.core.text.jsontext import dumps, loads
from givens.core.text.segments import Delimiters, take_context


@dataclass(frozen=True, slots=True)
class Step:
    is_reply: bool
    messages: tuple[Message, ...]
    """System messages sent in the middle of the history are among them."""
    digest: str
    last_digest: str
    """Of the last message alone: a client that summarises puts its summary in front of it."""

    @property
    def said(self) -> tuple[Message, ...]:
        if len(self.messages) == 1:
            return self.messages
        return tuple(message for message in self.messages if not is_system(message))


@dataclass(frozen=True, slots=True)
class History:
    system: tuple[Message, ...]
    steps: tuple[Step, ...]
    prefill: tuple[Message, ...]
    """The start of the reply, where the client wrote it."""
    later_system: tuple[Message, ...] = ()
    """The system messages within the steps."""
    digests: tuple[str, ...] = ()
    """Of the steps."""
    step_tokens: int = 0

    @property
    def instructions(self) -> list[Message]:
        """Every system message, wherever it stands."""
        return [*self.system, *self.later_system]

    @property
    def tokens(self) -> int:
        """What `tokens_in` gives for all of the messages."""
        return self.step_tokens + tokens_in((*self.system, *self.prefill))


_NO_HISTORY = History((), (), ())


def read_history(messages: Sequence[Message], delimiters: Delimiters = ()) -> History:
    system = tuple(takewhile(is_system, messages))
    return continued(replace(_NO_HISTORY, system=system), messages[len(system) :], delimiters)


def continued(earlier: History, messages: Sequence[Message], delimiters: Delimiters) -> History:
    """`earlier`, with `messages` in the place of its prefill. They must begin a new step."""
    groups: list[tuple[bool, list[Message]]] = []
    waiting: list[Message] = []
    for message in messages:
        if is_system(message):
            waiting.append(message)
            continue
        is_reply = message["role"] == "assistant"
        if not groups or groups[-1][0] != is_reply:
            groups.append((is_reply, []))
        groups[-1][1].extend((*waiting, message))
        waiting.clear()
    if waiting:
        groups[-1][1].extend(waiting)
    prefill = groups.pop()[1] if groups and groups[-1][0] else []
    steps = tuple(reply_step(group) if is_reply else _input_step(group, delimiters) for is_reply, group in groups)
    new = [message for step in steps for message in step.messages]
    return History(
        earlier.system,
        earlier.steps + steps,
        tuple(prefill),
        earlier.later_system + tuple(filter(is_system, new)),
        earlier.digests + tuple(step.digest for step in steps),
        earlier.step_tokens + tokens_in(new),
    )


def reply_step(messages: Sequence[Message]) -> Step:
    replies = [message for message in messages if not is_system(message)]
    # With no whitespace at all, a prefill and its continuation match whether they come back as one message or two.
    words = "".join("".join(spoken_text(message).split()) for message in replies)
    value = digest("reply", words, [_call_key(call) for message in replies for call in calls_of(message)])
    return Step(True, tuple(messages), value, value)


def _input_step(messages: Sequence[Message], delimiters: Delimiters) -> Step:
    said = [message for message in messages if not is_system(message)]
    keys = [_input_key(message, take_context(text_of(message), delimiters)[0]) for message in said]
    whole = digest("input", keys)
    last = whole if len(keys) == 1 else digest("input", keys[-1:])
    return Step(False, tuple(messages), whole, last)


def _input_key(message: Message, own_words: str) -> list[Any] | None:
    return None if is_tool_result(message) else [own_words.strip(), *attachments_of(message)]


def _call_key(call: dict[str, Any]) -> list[Any]:
    function = call.get("function") or call.get("custom") or {}
    arguments = function.get("arguments", function.get("input"))
    try:
        arguments = loads(arguments or "{}")
    except (ValueError, TypeError):
        return [function.get("name"), arguments]
    # Clients parse the arguments and write them again, in their own layout.
    return [function.get("name"), sorted(arguments.items()) if isinstance(arguments, dict) else arguments]


def digest(*values: Any) -> str:
    return blake2b(dumps(values), digest_size=16).hexdigest()


def context_of(steps: Sequence[Step], delimiters: Delimiters) -> list[str]:
    """What the app, and not the user, put into their messages, between delimiters that it has declared."""
    users = (message for step in steps for message in step.messages if message["role"] == "user")
    return [passage for message in users for passage in take_context(text_of(message), delimiters)[1]]

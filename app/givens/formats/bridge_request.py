"""Finish a translated request: what every format needs done to its messages before a chat server takes them."""

from collections.abc import Callable, Iterable
from itertools import groupby, takewhile

from givens.core.chat.history import reply_step
from givens.core.chat.messages import (
    Message,
    Part,
    attachments_of,
    calls_of,
    is_moved,
    is_system,
    is_tool_result,
    text_of,
)
from givens.formats.checks import as_dict, without
from givens.formats.openai_chat.reasoning import with_reasoning_throughout
from givens.formats.translation import Extras

_PAUSE = "…"
"""A reply that says nothing, in any language. An empty one is refused."""


def extras_for(
    messages: list[Message], stored: Iterable[Message], extras_of: Callable[[Message], Extras]
) -> list[Extras]:
    """Of each reply in `messages`. Where a client has dropped them, the session's copy of the reply still has them."""
    known = {_key(reply): reply for reply in stored if calls_of(reply)}
    found = []
    for reply in (message for message in messages if message["role"] == "assistant"):
        extras = extras_of(reply)
        if calls_of(reply) and (copy := known.get(_key(reply))):
            extras = extras_of(copy) | extras
        if is_moved(reply):
            extras.message.pop("thinking_blocks", None)
        found.append(extras)
    return found


def finished(messages: list[Message], extras: list[Extras], *, claude: bool) -> list[Message]:
    """`claude`: LiteLLM puts the messages into Anthropic's order itself."""
    remaining = iter(extras)
    messages = [_with(next(remaining), message) if message["role"] == "assistant" else message for message in messages]
    messages = [
        message for message in messages if not is_system(message) or text_of(message) or attachments_of(message)
    ]
    # Many chat templates take one system message only, and know no `developer`.
    leading = list(takewhile(lambda message: is_system(message) and not attachments_of(message), messages))
    system = {name: value for message in leading for name, value in message.items()}
    done = [system | {"role": "system", "content": "\n\n".join(map(text_of, leading))}] if leading else []
    for are_results, group in groupby(messages[len(leading) :], key=is_tool_result):
        run = list(group)
        done += _results(run) if are_results else map(_simple, run)
    return with_reasoning_throughout(done if claude else _in_turns(done))


def _in_turns(messages: list[Message]) -> list[Message]:
    """Qwen's templates refuse a system message after the first, and Mistral a user's straight after a tool's.

    A later system message keeps its place, as part of the user's turn, so that the prompt only grows at its end.
    """
    done = messages[:1]
    joins = False
    for message in messages[1:]:
        later_system = is_system(message)
        said = message | {"role": "user"} if later_system else message
        if said["role"] == "user" and is_tool_result(done[-1]):
            done.append({"role": "assistant", "content": _PAUSE})
        if said["role"] == done[-1]["role"] == "user" and (later_system or joins):
            done[-1] = _simple(done[-1] | said | {"content": [*_parts(done[-1]), *_parts(said)]})
        else:
            done.append(said)
        joins = later_system
    return done


def _parts(message: Message) -> list[Part]:
    content = message["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _key(reply: Message) -> tuple[str, ...]:
    calls = calls_of(reply)
    return reply_step([{"role": "assistant", "tool_calls": calls}]).digest, *(str(call.get("id")) for call in calls)


def _with(extras: Extras, reply: Message) -> Message:
    reply = without(extras.message, ("tool_calls", "function_call")) | reply
    if calls := reply.get("tool_calls"):
        reply["tool_calls"] = [as_dict(extras.calls.get(call["id"])) | call for call in calls]
    return reply


def _simple(message: Message) -> Message:
    """Not every server takes a list of parts, so text alone goes as a string."""
    message = message | {"role": "system"} if is_system(message) else message
    content = message.get("content")
    if isinstance(content, list) and all(part.keys() == {"type", "text"} for part in content):
        return message | {"content": text_of(message)}
    return message


def _results(results: list[Message]) -> list[Message]:
    """A tool's message holds only text. Its attachments follow in a user's message, under the id of their call."""
    attached = [
        part
        for result in results
        if (parts := attachments_of(result))
        for part in ({"type": "text", "text": f"tool_call_id: {result['tool_call_id']}"}, *parts)
    ]
    texts = [result | {"content": text_of(result)} for result in results]
    return [*texts, {"role": "user", "content": attached}] if attached else texts

"""A recorded conversation, as the requests that a client sent and the replies that it got."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

from pydantic import PositiveInt, TypeAdapter, ValidationError

from givens.core.chat.messages import Message, calls_of, is_system, spoken_text
from givens.formats.checks import as_dict, as_list, objects, present
from givens.formats.openai_chat.request import check_message
from givens.formats.openai_responses.items import to_part
from givens.formats.registry import FORMATS
from givens.service.turn.plan import Chat
from givens.service.upstream import CHAT

KINDS = ("new", "vague", "adds", "corrects", "revises", "reports", "follows", "chat")
UNNAMED = "unnamed"
"""Stands for the model of a recording that names none."""

# Logs add fields of their own, labels among them. None of those may reach the pipeline or a model.
_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal", "audio")
_MESSAGES_BLOCKS = {"tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use", "image", "document"}
_RESPONSES_PARTS = {"input_text", "output_text", "input_image", "input_file"}
_NUMBERS = TypeAdapter(list[PositiveInt])


class RowError(Exception):
    """A row cannot be played. The message is a clause that says why."""


@dataclass(frozen=True, slots=True)
class Labels:
    kind: str | None = None
    needs: tuple[int, ...] = ()
    """The earlier replies, counted from 1, without which the turn cannot be answered well."""


@dataclass(frozen=True, slots=True)
class LoggedRequest:
    chat: Chat
    reply: Message | None
    """None where the recording has no reply."""
    labels: Labels = Labels()

    @property
    def said(self) -> list[Message]:
        """What came in since the last reply."""
        messages = self.chat.messages
        last = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        return messages[last + 1 :]

    @property
    def is_turn(self) -> bool:
        """The user spoke. Otherwise it only brings a tool's result."""
        return any(message["role"] == "user" for message in self.said)


@dataclass(frozen=True, slots=True)
class Conversation:
    file: str
    row: int
    """Counted from 0."""
    name: str
    requests: tuple[LoggedRequest, ...]

    @property
    def names_its_model(self) -> bool:
        return all(logged.chat.model != UNNAMED for logged in self.requests)

    def answered_by(self, model: str, *, always: bool = False) -> Self:
        """Unless `always`, a model that the recording names stays."""
        requests = (
            replace(one, chat=replace(one.chat, model=model)) if always or one.chat.model == UNNAMED else one
            for one in self.requests
        )
        return replace(self, requests=tuple(requests))


def requests_of(row: dict[str, Any]) -> tuple[LoggedRequest, ...]:
    """From a request whose `messages`, with any `reply`, hold the whole conversation. Empty if no user speaks."""
    if not row["messages"]:
        return ()
    whole = chat_of(row)
    # Labels stand beside messages that are in the shape of Chat Completions already.
    labelled = row["messages"] if len(row["messages"]) == len(whole.messages) else whole.messages
    whole = replace(whole, messages=[*whole.messages, *row.get("reply", ())])
    requests: list[LoggedRequest] = []
    end = 0
    for is_reply, run in groupby(whole.messages, lambda message: message["role"] == "assistant"):
        messages = list(run)
        start, end = end, end + len(messages)
        if is_reply and requests and requests[-1].reply is None:
            requests[-1] = replace(requests[-1], reply=_joined(messages))
        elif not (is_reply or all(map(is_system, messages))):
            chat = replace(whole, messages=whole.messages[:end])
            requests.append(LoggedRequest(chat, None, _labels(labelled, start, chat.messages)))
    return tuple(requests) if any(logged.is_turn for logged in requests) else ()


def chat_of(body: dict[str, Any]) -> Chat:
    """In whichever format its `messages` are. Raises RefusedError for what the proxy would refuse."""
    said = [_tidied(message) for message in as_list(body.get("messages"))]
    body = present(body) | {"model": body.get("model") or UNNAMED, "stream": False, "messages": said}
    messages = list(map(as_dict, said))
    kinds = {str(as_dict(part).get("type")) for message in messages for part in as_list(message.get("content"))}
    tools = list(map(as_dict, as_list(body.get("tools"))))
    if any(message.get("role") in ("tool", "function") or calls_of(message) for message in messages):
        path = CHAT
    elif kinds & _MESSAGES_BLOCKS or body.get("system") or any("input_schema" in tool for tool in tools):
        path = "messages"
    elif kinds & _RESPONSES_PARTS or any("role" not in message and "type" in message for message in messages):
        path = "responses"
    else:
        path = "responses" if body.get("instructions") or any("name" in tool for tool in tools) else CHAT
    if path == "responses":
        body["input"] = said
    elif path == CHAT:
        system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
        body["messages"] = [*system, *map(_plain, said)]
    chat = FORMATS[path].parse(body)
    return replace(chat, messages=list(map(_plain, chat.messages)))


def plain_messages(body: dict[str, Any]) -> list[Message]:
    return chat_of(body).messages if body["messages"] else []


def reply_of(message: Any) -> Message | None:
    return None if message is None else check_message(_plain(message), "reply")


def lower_keys(value: Any) -> Any:
    return {key.lower(): inner for key, inner in value.items()} if isinstance(value, dict) else value


def _tidied(message: Any) -> Any:
    if not isinstance(message := lower_keys(message), dict):
        return message
    role = message.get("role")
    return message | {"role": role.strip().lower()} if isinstance(role, str) else message


def _plain(message: Any) -> Any:
    if not isinstance(message := _tidied(message), dict):
        return message
    # An SDK's objects are saved with a null for each field that they do not use.
    kept = {name: message[name] for name in _FIELDS if message.get(name) not in (None, [])}
    if isinstance(parts := kept.get("content"), list):
        kept["content"] = [to_part(part, "content") for part in objects(parts, "content")]
    return {"role": None, "content": None} | kept


def _joined(replies: list[Message]) -> Message:
    """The proxy sees one reply, even where a log saved its text and its calls apart."""
    if len(replies) == 1:
        return replies[0]
    text = "\n\n".join(filter(None, map(spoken_text, replies)))
    calls = [call for reply in replies for call in calls_of(reply)]
    return {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})


def _labels(recorded: list[dict[str, Any]], start: int, history: list[Message]) -> Labels:
    replies = sum(message["role"] == "assistant" for message in history)
    kind, needs = None, set[int]()
    for at in (at for at in range(start, len(history)) if history[at]["role"] == "user"):
        message = lower_keys(recorded[at])
        needs.update(_needs(message.get("needs") or [], replies, f"`messages[{at}].needs`"))
        # A log may use the word for something else.
        if (given := str(message.get("kind")).strip().lower()) in KINDS:
            kind = given
    return Labels(kind, tuple(sorted(needs)))


def _needs(label: Any, replies: int, where: str) -> list[int]:
    try:
        numbers = _NUMBERS.validate_python(label)
    except ValidationError:
        raise RowError(f"{where} must be a list of whole numbers, counted from 1") from None
    if max(numbers, default=0) > replies:
        raise RowError(f"{where} names reply {max(numbers)}, which is not an earlier one")
    return numbers

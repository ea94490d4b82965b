"""A recorded conversation, as the requests that a client sent and the replies that it got."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

from pydantic import PositiveInt, TypeAdapter, ValidationError

from givens.core.chat.messages import Message, calls_of, is_system, spoken_text
from givens.formats.openai_chat.request import check_message, parse_chat
from givens.service.turn.plan import Chat

KINDS = ("new", "vague", "adds", "corrects", "revises", "reports", "follows", "chat")
UNNAMED = "unnamed"
"""Stands for the model of a recording that names none."""

# Logs add fields of their own, labels among them. None of those may reach the pipeline or a model.
_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id", "function_call")
_NUMBERS = TypeAdapter(list[PositiveInt])


class RowError(Exception):
    """A row cannot be played. The message is a clause that says why."""


@dataclass(frozen=True, slots=True)
class Labels:
    kind: str | None = None
    needs: tuple[int, ...] = ()
    """The earlier replies, counted from 1, without which the turn cannot be answered well."""


@dataclass(frozen=True, slots=True)
class Exchange:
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
    exchanges: tuple[Exchange, ...]

    @property
    def names_its_model(self) -> bool:
        return all(exchange.chat.model != UNNAMED for exchange in self.exchanges)

    def answered_by(self, model: str, *, always: bool = False) -> Self:
        """Unless `always`, a model that the recording names stays."""
        exchanges = (
            replace(one, chat=replace(one.chat, model=model)) if always or one.chat.model == UNNAMED else one
            for one in self.exchanges
        )
        return replace(self, exchanges=tuple(exchanges))


def exchanges_of(row: dict[str, Any]) -> tuple[Exchange, ...]:
    """From a Chat Completions request whose messages hold the whole conversation."""
    whole = chat_of(row)
    exchanges: list[Exchange] = []
    end = 0
    for is_reply, run in groupby(whole.messages, lambda message: message["role"] == "assistant"):
        messages = list(run)
        start, end = end, end + len(messages)
        if is_reply and exchanges and exchanges[-1].reply is None:
            exchanges[-1] = replace(exchanges[-1], reply=_joined(messages))
        elif not (is_reply or all(map(is_system, messages))):
            chat = replace(whole, messages=whole.messages[:end])
            exchanges.append(Exchange(chat, None, _labels(row["messages"], start, chat.messages)))
    if not any(exchange.is_turn for exchange in exchanges):
        raise RowError("it has no message from the user")
    return tuple(exchanges)


def chat_of(body: dict[str, Any]) -> Chat:
    """Raises RefusedError for what the proxy would refuse."""
    messages = body.get("messages")
    if isinstance(messages, list):
        messages = [_plain(message) for message in messages]
    return parse_chat(body | {"model": body.get("model") or UNNAMED, "messages": messages, "stream": False})


def reply_of(message: Any) -> Message | None:
    return None if message is None else check_message(_plain(message), "reply")


def lower_keys(value: Any) -> Any:
    return {key.lower(): inner for key, inner in value.items()} if isinstance(value, dict) else value


def _plain(message: Any) -> Any:
    if not isinstance(message := lower_keys(message), dict):
        return message
    # An SDK's objects are saved with a null for each field that they do not use.
    kept = {"content": None} | {name: message[name] for name in _FIELDS if message.get(name) not in (None, [])}
    role = kept.pop("role", None)
    return {"role": role.strip().lower() if isinstance(role, str) else role} | kept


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

"""Events, snapshots and turn records as text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import Row

from givens.core.chat.messages import Message, is_system
from givens.core.ledger.events import Entry, Event
from givens.core.ledger.session import Session
from givens.core.text.jsontext import attributes, dumps
from givens.service.records import TurnRecord
from givens.store.chains import Chain, Chainer, Follower
from givens.store.texts import Texts, Unpacker

SNAPSHOT_FORMAT = 7
"""Raise it when `Session` or the fold changes. A snapshot in another format is ignored, and the log is folded anew."""

_LISTS = ("received", "prompt", "shadow_prompt")


@dataclass(frozen=True, slots=True)
class Folded:
    """All that is needed to go on from one point in a log."""

    session: Session
    texts: Texts = field(default_factory=Texts)
    links: set[str] = field(default_factory=set)
    """These and `texts` only grow, and are shared with later points: a commit from an earlier one clashes anyway."""
    latest: Mapping[str, Chain] = field(default_factory=dict)
    last_brief: tuple[str, str] = ("", "")
    """The events and the links from which the next restart's are stored as a difference."""
    snapshot_at: int = 0
    size: int = 0


def entries_of(parsed: list[dict[str, Any]]) -> list[Entry]:
    return [Entry(raw["seq"], raw["node"], _events().validate_python(raw["event"])) for raw in parsed]


def texts_in(commits: Iterable[Row[Any]], texts: Texts | None = None) -> Texts:
    texts = texts or Texts()
    for commit in commits:
        if commit.texts:
            texts.take_in(commit.texts)
    return texts


def encode_snapshot(folded: Folded) -> bytes:
    state = {"session": folded.session, "links": list(folded.links), "last_brief": folded.last_brief}
    return dumps({"format": SNAPSHOT_FORMAT} | state)


def decode_snapshot(stored: str, commits: Iterable[Row[Any]]) -> Folded | None:
    """None if it is in another format, or if the session was erased while it was being read."""
    texts = texts_in(commits)
    try:
        unpacker = Unpacker(texts)
        state = unpacker.parse(text := unpacker.decompress(stored))
        if state["format"] != SNAPSHOT_FORMAT:
            return None
        session = _sessions().validate_python(state["session"])
    except (ValidationError, LookupError):
        return None
    events, links = state["last_brief"]
    return Folded(session, texts, set(state["links"]), {}, (events, links), session.version, len(text))


def encode_record(record: TurnRecord, chainer: Chainer) -> bytes:
    """The system messages at the head of a list are a chain of their own, since some apps change them on every turn."""

    def chains(name: str, messages: list[Message]) -> list[str]:
        head = list(takewhile(is_system, messages))
        return [chainer.chain("system", head), chainer.chain(name, messages[len(head) :])]

    detail = attributes(record)
    received = chains("received", record.received)
    for name in _LISTS:
        messages = detail[name]
        detail[name] = None if messages is None else received if messages is record.received else chains(name, messages)
    detail["options"] = chainer.chain("options", [record.options])
    return dumps(detail)


def decode_record(detail: dict[str, Any], follower: Follower | None) -> TurnRecord:
    """With no `follower`, its lists of messages and its options are left empty."""

    def messages(ends: list[str]) -> list[Message]:
        return follower.follow(ends[0]) + follower.follow(ends[1]) if follower else []

    lists: dict[str, Any] = {name: (ends := detail.pop(name)) and messages(ends) for name in _LISTS}
    options = detail.pop("options")
    return replace(_records().validate_python(detail), options=follower.follow(options)[0] if follower else {}, **lists)


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


@cache
def _sessions() -> TypeAdapter[Session]:
    return TypeAdapter(Session)


@cache
def _records() -> TypeAdapter[TurnRecord]:
    return TypeAdapter(TurnRecord)

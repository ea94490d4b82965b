"""What a change to a session tells the operator's receivers: ids and fields' values, and never the conversation."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, Protocol, TypeAlias

from givens.core.ledger.events import Edit
from givens.core.ledger.fields import Fields, fields_of
from givens.core.ledger.session import Session
from givens.service.ports import Entries, SessionKey
from givens.service.records import TurnRecord

EventType: TypeAlias = Literal["fields.changed", "fields.completed", "turn.blocked", "turn.restarted", "reply.unmet"]
Subscriptions: TypeAlias = Mapping[str, Collection[EventType]]
"""By the receiver's name."""


@dataclass(frozen=True, slots=True)
class Webhook:
    id: str
    payload: dict[str, Any]
    attempts: int
    created_at: float


@dataclass(frozen=True, slots=True)
class Backlog:
    receiver: str
    waiting: int
    since: float
    failure: str | None
    """Why an attempt has failed. None while all are new."""


class Outbox(Protocol):
    async def take(self, receiver: str, most: int, lease: float) -> list[Webhook]:
        """Those that are due. They are due again after `lease` seconds, in case this process dies."""

    async def remove(self, webhook: Webhook) -> None: ...

    async def postpone(self, webhook: Webhook, seconds: float, failure: str) -> None: ...

    async def backlogs(self, receivers: Collection[str]) -> list[Backlog]: ...


def with_webhooks(
    entries: Entries | None, key: SessionKey, before: Fields, session: Session, subscriptions: Subscriptions
) -> Entries | None:
    """`before` are the fields as they were without the session's unsaved events."""
    now, record = fields_of(session.ledger), entries and entries.record
    if (now.missing[:1], now.complete) != (before.missing[:1], before.complete):
        entries = replace(entries or Entries(), missing_field=next(iter(now.missing), ""))
    if not subscriptions:
        return entries
    head = {"session": key.id, "ref": key.ref, "version": session.version}
    webhooks = [
        (receiver, {"type": kind, "timestamp": datetime.now(UTC).isoformat(), "data": head | data})
        for kind, data in (*_of_fields(before, now, session), *(_of_turn(record) if record else ()))
        for receiver, wanted in subscriptions.items()
        if kind in wanted
    ]
    return replace(entries or Entries(), webhooks=webhooks) if webhooks else entries


def _of_fields(before: Fields, now: Fields, session: Session) -> Iterator[tuple[EventType, dict[str, Any]]]:
    changed = [name for name in before.values | now.values if before.values.get(name) != now.values.get(name)]
    data = {"complete": now.complete, "values": now.values, "missing": now.missing, "changed": changed}
    if changed:
        yield "fields.changed", data
    # A field for another kind of request is missing at the start of each turn, and no longer once that is read.
    edited = any(isinstance(entry.event, Edit) for entry in session.unsaved)
    if now.complete and not before.complete and (changed or edited):
        yield "fields.completed", data


def _of_turn(record: TurnRecord) -> Iterator[tuple[EventType, dict[str, Any]]]:
    place = {"turn": record.number, "node": record.node}
    decided = place | {"reason": record.decision.reason, "items": record.decision.items}
    if "block" in record.counted:
        yield "turn.blocked", decided
    if "restart" in record.counted:
        yield "turn.restarted", decided
    if record.unmet and record.mode == "enforce" and record.outcome == "complete":
        yield "reply.unmet", place | {"items": record.unmet}

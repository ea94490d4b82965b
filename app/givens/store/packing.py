"""Turn what a session has gained into a commit's columns, and commits back into a session."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Row

from givens.core.ledger.events import Entry
from givens.core.ledger.session import Session
from givens.core.text.jsontext import dumps
from givens.service.records import TurnRecord
from givens.store import codec, deltas
from givens.store.chains import Chainer
from givens.store.codec import Folded
from givens.store.texts import Packer, Unpacker, long_strings

# A snapshot is rewritten each time the log has grown by a quarter, so writing them costs a fixed amount per event.
_SNAPSHOT_GROWTH = 1.25
_SNAPSHOT_EVENTS = 100
_QUICK_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Packed:
    columns: dict[str, Any]
    detail: str
    snapshot: dict[str, Any] | None
    once_saved: Callable[[], Folded]


class Commit:
    def __init__(self, known: Folded, session: Session, record: TurnRecord | None) -> None:
        self._known, self._record, self._after = known, record, session.copy()
        self._after.mark_saved()
        self._chainer = Chainer(known.links, known.latest)
        self._detail = codec.encode_record(record, self._chainer) if record else b""
        self._events, self._links = dumps(session.unsaved), dumps(self._chainer.new) if self._chainer.new else b""
        self._snapshot_due = session.version >= known.snapshot_at * _SNAPSHOT_GROWTH + _SNAPSHOT_EVENTS

    @property
    def is_quick(self) -> bool:
        return not self._snapshot_due and len(self._events) + len(self._links) < _QUICK_BYTES

    def pack(self) -> Packed:
        """Changes nothing that is shared, so it can run in a thread."""
        known, record, packer = self._known, self._record, Packer(self._known.texts)
        restarted = record is not None and record.decision.action == "restart"
        # As texts, all of a session's briefs would stay in memory. As differences, only the last does.
        brief = long_strings(dumps(record.shadow_prompt or record.prompt)) if record and restarted else set()
        events, links = packer.refer(self._events, inline=brief), packer.refer(self._links, inline=brief)
        detail, size, (last_events, last_links) = packer.refer(self._detail), len(events), known.last_brief
        if restarted:
            events, last_events = deltas.shrink(events, last_events)
            links, last_links = deltas.shrink(links, last_links)
            size = len(events)
        now = replace(
            known,
            session=self._after,
            latest=self._chainer.latest,
            last_brief=(last_events, last_links),
            size=known.size + size,
        )
        snapshot = None
        if self._snapshot_due:
            now = replace(now, snapshot_at=now.session.version)
            state = codec.encode_snapshot(replace(now, links=now.links.union(self._chainer.new)))
            snapshot = {"version": now.snapshot_at, "state": packer.compress(packer.refer(state, add=False))}

        def once_saved() -> Folded:
            packer.saved()
            now.links.update(self._chainer.new)
            return now

        columns = {"events": packer.compress(events), "links": packer.compress(links) or None}
        return Packed(columns | {"texts": packer.new_texts()}, detail, snapshot, once_saved)


def unpack_log(rows: Sequence[Row[Any]]) -> list[Entry]:
    """`rows` are all of a session's commits."""
    unpacker = Unpacker(codec.texts_in(rows))
    texts = deltas.restore_each(unpacker.decompress(row.events) for row in rows)
    return [entry for text in texts for entry in codec.entries_of(unpacker.parse(text))]


def unpack_more(known: Folded, rows: Sequence[Row[Any]]) -> tuple[Folded, int | None]:
    """`known`, after the commits that follow it. If one left the branch, the `seq` up to which to replay the log."""
    texts = known.texts.copy() if any(row.texts for row in rows) else known.texts
    unpacker = Unpacker(codec.texts_in(rows, texts))
    (last_events, last_links), session, links = known.last_brief, known.session.copy(), set(known.links)
    size, on_branch, seq = known.size, True, 0
    for row in rows:
        stored = unpacker.decompress(row.events)
        text, last_events = deltas.restore(stored, last_events)
        for entry in codec.entries_of(unpacker.parse(text)):
            on_branch, seq = on_branch and session.advance(entry), entry.seq
        size += len(stored)
        if row.links:
            text, last_links = deltas.restore(unpacker.decompress(row.links), last_links)
            links.update(unpacker.parse(text))
    now = replace(known, session=session, texts=texts, links=links, last_brief=(last_events, last_links), size=size)
    return now, None if on_branch else seq

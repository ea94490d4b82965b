"""Read a session's turn records. All of its prompts together grow with the square of its length, so each is only put
together when it is asked for."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Row, null, or_, select

from givens.service.records import TurnRecord
from givens.store import codec, deltas
from givens.store.chains import Follower
from givens.store.database import Database
from givens.store.report_columns import LATE, with_late
from givens.store.tables import commits, turns
from givens.store.texts import Unpacker

_SECONDS = 30


class StoredRecords:
    """Gives the attempts at each request, node by node, as often as it is iterated. It holds no connection."""

    def __init__(self, rows: Sequence[Row[Any]], saved: Sequence[Row[Any]], messages: bool) -> None:
        self._rows, self._unpacker, self._links = rows, Unpacker(codec.texts_in(saved)), None
        if messages:
            texts = deltas.restore_each(self._unpacker.decompress(row.links) for row in saved if row.links)
            self._links = {name: link for text in texts for name, link in self._unpacker.parse(text).items()}

    def __iter__(self) -> Iterator[list[TurnRecord]]:
        follower = None if self._links is None else Follower(self._links)
        for _, rows in groupby(self._rows, attrgetter("node")):
            yield [with_late(codec.decode_record(self._unpacker.parse(row.detail), follower), row) for row in rows]


async def read_records(
    database: Database, pk: int, *which: ColumnElement[bool], messages: bool = True
) -> StoredRecords:
    query = select(turns.c.node, turns.c.detail, *turns.c[LATE]).where(turns.c.session == pk, *which)
    parts = select(commits.c.texts, commits.c.links if messages else null().label("links"))
    parts = parts.where(commits.c.session == pk, or_(commits.c.links.is_not(None), commits.c.texts.is_not(None)))
    async with database.reading(_SECONDS) as connection:
        rows = (await connection.execute(query.order_by(turns.c.node, turns.c.seq))).all()
        saved: Sequence[Any] = (await connection.execute(parts.order_by(commits.c.base))).all() if rows else ()
    # If nothing is saved, the session was erased between the two queries.
    return await asyncio.to_thread(StoredRecords, rows if saved else (), saved, messages)

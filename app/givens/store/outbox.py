"""Webhooks that wait. Each is written in the transaction of the change that it tells of."""

import secrets
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import delete, func, select, update

from givens.core.text.jsontext import dumps, loads
from givens.service.webhooks import Backlog, Webhook
from givens.store.database import Database
from givens.store.tables import outbox, sessions


def rows_for(session: int, webhooks: Sequence[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    common = {"session": session} | dict.fromkeys(("created_at", "due_at"), time.time())
    return [
        common | {"id": f"msg_{secrets.token_hex(16)}", "receiver": receiver, "payload": dumps(payload).decode()}
        for receiver, payload in webhooks
    ]


class SqlOutbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def take(self, receiver: str, most: int, lease: float) -> list[Webhook]:
        now = time.time()
        is_due = (outbox.c.receiver == receiver, outbox.c.due_at <= now)
        due = select(outbox.c.id, sessions.c.tenant).join_from(outbox, sessions).where(*is_due)
        # Looking first keeps an idle receiver from taking SQLite's write lock.
        async with self._database.reading() as connection:
            found = await connection.execute(due.order_by(outbox.c.due_at).limit(most))
        if not (tenants := {row.id: row.tenant for row in found}):
            return []
        # Of two replicas, only the first still finds a row due. Neither waits for a row, so none can deadlock.
        free = select(outbox.c.id).where(outbox.c.id.in_(tenants), *is_due).with_for_update(skip_locked=True)
        claim = update(outbox).where(outbox.c.id.in_(free)).values(due_at=now + lease, attempts=outbox.c.attempts + 1)
        async with self._database.writing(atomic=False) as connection:
            rows = (await connection.execute(claim.returning(outbox))).all()
        taken = [Webhook(row.id, loads(row.payload), row.attempts, row.created_at) for row in rows]
        for webhook in taken:
            webhook.payload["data"]["tenant"] = tenants[webhook.id]
        return taken

    async def remove(self, webhook: Webhook) -> None:
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(delete(outbox).where(outbox.c.id == webhook.id))

    async def postpone(self, webhook: Webhook, seconds: float, failure: str) -> None:
        later = update(outbox).where(outbox.c.id == webhook.id).values(due_at=time.time() + seconds, failure=failure)
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(later)

    async def backlogs(self, receivers: Collection[str]) -> list[Backlog]:
        if not receivers:
            return []
        query = select(outbox.c.receiver, func.count(), func.min(outbox.c.created_at), func.max(outbox.c.failure))
        async with self._database.reading() as connection:
            rows = await connection.execute(query.where(outbox.c.receiver.in_(receivers)).group_by(outbox.c.receiver))
        return [Backlog(*row) for row in rows]

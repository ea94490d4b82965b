"""Change a session with a version check: on a clash, reload and reapply."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

from givens.core.ledger.events import Inserted
from givens.core.ledger.fields import fields_of
from givens.core.ledger.session import Session
from givens.service.background import run
from givens.service.errors import ClashError, StoreError, too_many_items
from givens.service.ports import Caller, Entries, SessionKey, Store
from givens.service.webhooks import Subscriptions, with_webhooks

_ATTEMPTS = 40
_EVENTS_ON_THE_LOOP = 300


class Writer:
    def __init__(self, store: Store, max_items: int = 50_000, subscriptions: Subscriptions | None = None) -> None:
        self._store, self.max_items, self._subscriptions = store, max_items, subscriptions or {}
        # Only to spare retries. Between processes, the version check alone keeps order.
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def change(
        self, key: SessionKey, apply: Callable[[Session], Awaitable[Entries | None]], *, fresh: bool = True
    ) -> Session:
        """`apply` may run several times, and must not call a model. Returns the session as it was saved."""
        async with self._locks.setdefault(key.pk, asyncio.Lock()):
            for attempt in range(_ATTEMPTS):
                session = await self._store.load(key, fresh=fresh or attempt > 0)
                before = fields_of(session.ledger)
                also = with_webhooks(await apply(session), key, before, session, self._subscriptions)
                if any(isinstance(entry.event, Inserted) for entry in session.unsaved):
                    self.admit(session)
                try:
                    if session.unsaved:
                        await self._store.save(key, session, also)
                    return session
                except ClashError:
                    await asyncio.sleep(random.uniform(0, 0.002 * attempt))
        raise StoreError("Too many writers are changing this session at once.")

    def last_known(self, caller: Caller, key: SessionKey) -> Session | None:
        """It may be out of date, and must not be changed."""
        return self._store.last_known(caller, key.id)

    def admit(self, session: Session) -> None:
        """For what a caller adds. A reply that has been given is recorded whatever the ledger's size."""
        if self.room_in(session) < 0:
            raise too_many_items(self.max_items)

    def room_in(self, session: Session) -> int:
        return self.max_items - len(session.ledger.items)

    async def move(self, key: SessionKey, session: Session, node: int | None) -> None:
        if session.head != node:
            # Before the first message there is nothing but a person's edits.
            saved = await self._store.log(key) if node is not None or session.edited else []
            log = [entry for entry in saved if entry.seq <= session.saved]
            await run(partial(session.move_to, node, log), heavy=len(log) > _EVENTS_ON_THE_LOOP)

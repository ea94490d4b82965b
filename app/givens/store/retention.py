"""Erase sessions that have been idle for longer than the retention period."""

import asyncio
import time

from givens.service.errors import ClashError, StoreError
from givens.service.log import log
from givens.store.sql import SqlStore

_DAY = 86_400
_LONGEST_PAUSE = 600
# Small enough that one batch stays within the database's deadline, and writers get in between batches.
_BATCH = 50


async def enforce_retention(store: SqlStore, days: float) -> None:
    """Runs until it is cancelled. Every worker may run it."""
    while True:
        try:
            while erased := await store.erase_idle(time.time() - days * _DAY, _BATCH):
                log.info("sessions_expired", count=erased)
        except (StoreError, ClashError) as error:
            log.warning("retention_failed", detail=str(error))
        await asyncio.sleep(min(days * _DAY / 10, _LONGEST_PAUSE))

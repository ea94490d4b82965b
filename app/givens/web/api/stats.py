"""Counts over all sessions."""

from datetime import UTC, datetime

from fastapi import APIRouter

from givens.service.records import Stats
from givens.web.access import Reader
from givens.web.services import Served

router = APIRouter(prefix="/api", tags=["Statistics"])


@router.get("/stats", summary="Turns, blocks and restarts in a time range")
async def read_stats(
    services: Served, caller: Reader, since: datetime | None = None, until: datetime | None = None
) -> Stats:
    return await services.ledgers.stats(caller, _seconds(since), _seconds(until))


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()

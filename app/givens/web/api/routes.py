"""The whole REST interface as one router."""

from fastapi import APIRouter

from givens.schemas.common import REFUSALS
from givens.web.api import exports, goals, items, sessions, stats, tasks, turns

router = APIRouter(responses=REFUSALS)
for part in (sessions, exports, tasks, items, goals, turns, stats):
    router.include_router(part.router)

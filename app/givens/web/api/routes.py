"""The whole REST interface as one router."""

from fastapi import APIRouter

from givens.web.api import exports, items, sessions, stats, turns
from givens.web.api.shapes.common import REFUSALS

router = APIRouter(responses=REFUSALS)
for part in (sessions, exports, items, turns, stats):
    router.include_router(part.router)

"""The whole REST interface as one router."""

from fastapi import APIRouter

from givens.schemas.common import Refusal
from givens.web.api import exports, ledger, sessions, stats, turns

router = APIRouter(
    responses={
        "4XX": {"model": Refusal, "description": "The request was refused."},
        503: {"model": Refusal, "description": "The database is unavailable."},
    }
)
for part in (sessions, exports, ledger, turns, stats):
    router.include_router(part.router)

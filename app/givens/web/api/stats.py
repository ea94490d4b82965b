"""Figures over all sessions."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from givens.schemas.samples import Sample, Samples
from givens.service.reports.statistics import Stats
from givens.web.api.common import respond
from givens.web.api.filters import Scoped
from givens.web.security.access import Known
from givens.web.services import Served

router = APIRouter(prefix="/api/stats", tags=["Statistics"])


@router.get("", response_model=Stats, summary="Every figure of the overview")
async def read_stats(services: Served, caller: Known, scope: Scoped) -> Response:
    """`turns` counts both modes. `blocks` and `restarts` count only what was carried out; the `shadow_` fields hold
    the rest. `series` has a point for each `step` seconds in which there was a request. `questions` come from the
    latest `questions_from` blocks. `sessions` is null if a model or a profile is given."""
    return respond(await services.ledgers.reports.stats(caller, scope))


@router.get("/samples", response_model=Samples, summary="Shadow turns that were answered both ways, the latest first")
async def read_samples(
    services: Served, caller: Known, scope: Scoped, limit: Annotated[int, Query(ge=1, le=50)] = 10
) -> Response:
    """For the next page, pass the last sample's `at` as `until`."""
    found = await services.ledgers.reports.samples(caller, scope, limit)
    return respond(Samples(samples=[Sample.of(session, record) for session, record in found]))

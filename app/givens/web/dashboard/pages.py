"""The dashboard's routes."""

import time
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from givens.schemas.samples import Sample
from givens.service.reports.queries import Search
from givens.web.api.common import SessionId
from givens.web.api.filters import Scoped, Searched
from givens.web.api.turns import Node, turn_at
from givens.web.dashboard import charts, playground, words
from givens.web.dashboard.rendering import long_page, page
from givens.web.dashboard.session_view import session_view
from givens.web.security.access import Known, may_monitor
from givens.web.services import Served

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)
router.include_router(playground.router)

Range = Literal["1h", "24h", "7d", "30d", "1y"]
_PAGE = 50
_SAMPLES = 3


@router.get("/")
async def overview(
    request: Request,
    services: Served,
    caller: Known,
    scope: Scoped,
    span: Annotated[Range, Query(alias="range")] = "24h",
) -> Response:
    ledgers, now = services.ledgers, time.time()
    since = now - words.RANGES[span][1]
    scope = replace(scope, since=since, until=None)
    stats = await ledgers.reports.stats(caller, scope)
    if not stats.turns and not (await ledgers.reports.sessions(caller, Search(), None, 1))[0]:
        return page(request, "welcome.html")
    samples = await ledgers.reports.samples(caller, scope, _SAMPLES) if stats.shadow_restarts else []
    return page(
        request,
        "overview.html",
        stats=stats,
        intakes=await ledgers.reports.intakes(caller, since),
        backlogs=await services.outbox.backlogs(services.settings.webhooks.keys() if may_monitor(request) else ()),
        query={"range": span} | {name: request.query_params.get(name) for name in ("model", "profile")},
        turns=charts.chart(stats, since, now, charts.turns_by_action),
        restarts=charts.chart(stats, since, now, charts.restarts_by_reason),
        samples=[Sample.of(session, record) for session, record in samples],
    )


@router.get("/sessions")
async def sessions(
    request: Request,
    services: Served,
    caller: Known,
    search: Searched,
    after: str | None = None,
    span: Annotated[Range | Literal[""], Query(alias="range")] = "",
) -> Response:
    within = search
    if span:
        since = max(search.scope.since or 0, time.time() - words.RANGES[span][1])
        within = replace(search, scope=replace(search.scope, since=since))
    rows, following = await services.ledgers.reports.sessions(caller, within, after, _PAGE)
    query = {name: value for name, value in request.query_params.items() if value and name != "after"}
    return page(request, "sessions.html", rows=rows, following=following, after=after, query=query, scope=search.scope)


@router.get("/sessions/{session_id}")
async def session(
    request: Request,
    services: Served,
    caller: Known,
    session_id: SessionId,
    turn: Annotated[int | None, Query(ge=0)] = None,
    until: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    ledgers = services.ledgers
    row = await ledgers.row(caller, session_id)
    view = await session_view(ledgers, caller, row, turn, until)
    bill, branches = await ledgers.bill(caller, row.ref), await ledgers.branches(caller, row.ref)
    return await long_page(request, "session.html", view=view, bill=bill, branches=branches)


@router.get("/sessions/{session_id}/turns/{node}")
async def decision(request: Request, services: Served, caller: Known, session_id: SessionId, node: Node) -> Response:
    ledgers = services.ledgers
    row = await ledgers.row(caller, session_id)
    turn = await turn_at(ledgers, caller, row.ref, node)
    items = await ledgers.items_at(caller, row.ref, node)
    return await long_page(request, "decision.html", row=row, turn=turn, items=items)

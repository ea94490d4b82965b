"""The dashboard's routes."""

import secrets
import time
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from givens.core.text.jsontext import dumps
from givens.service.errors import RefusedError
from givens.service.ports import Caller
from givens.service.reports.queries import Search
from givens.service.sessions.editor import Ledgers
from givens.web.api.filters import Scoped, Searched
from givens.web.api.shapes.common import SessionId
from givens.web.api.shapes.ledger import LedgerOut
from givens.web.api.shapes.stats import Sample
from givens.web.api.shapes.turns import by_node
from givens.web.api.turns import Node, turn_at
from givens.web.dashboard import charts, reference, words
from givens.web.dashboard.rendering import link, page
from givens.web.dashboard.transcript import transcript
from givens.web.request_options import check_session_id
from givens.web.security.access import Reader
from givens.web.services import Served

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)

Range = Literal["1h", "24h", "7d", "30d", "1y"]
_PAGE = 50
_SAMPLES = 3


@router.get("/")
async def overview(
    request: Request,
    services: Served,
    caller: Reader,
    scope: Scoped,
    span: Annotated[Range, Query(alias="range")] = "24h",
) -> Response:
    ledgers, now = services.ledgers, time.time()
    since = now - words.RANGES[span][1]
    scope = replace(scope, since=since, until=None)
    stats = await ledgers.reports.stats(caller, scope)
    if not stats.turns and not (await ledgers.reports.sessions(caller, Search(), None, 1))[0]:
        return page(request, "welcome.html")
    samples = await ledgers.samples(caller, scope, _SAMPLES) if stats.shadow_restarts else []
    return page(
        request,
        "overview.html",
        stats=stats,
        query={"range": span} | {name: request.query_params.get(name) for name in ("model", "profile")},
        turns=charts.chart(stats, since, now, charts.turns_by_action),
        restarts=charts.chart(stats, since, now, charts.restarts_by_reason),
        samples=[Sample.of(session, record) for session, record in samples],
    )


@router.get("/sessions")
async def sessions(
    request: Request,
    services: Served,
    caller: Reader,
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
    caller: Reader,
    session_id: SessionId,
    turn: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    return page(request, "session.html", **await _session(services.ledgers, caller, session_id, turn))


@router.get("/sessions/{session_id}/turns/{node}")
async def decision(request: Request, services: Served, caller: Reader, session_id: SessionId, node: Node) -> Response:
    ledgers = services.ledgers
    turn = await turn_at(ledgers, caller, session_id, node)
    items = await ledgers.items_at(caller, session_id, node)
    behind = [items[item] for item in turn.items if item in items]
    return page(request, "decision.html", row=await ledgers.row(caller, session_id), turn=turn, behind=behind)


@router.get("/playground")
async def playground(request: Request, services: Served, caller: Reader, session: str | None = None) -> Response:
    if not session:
        # The address names the session, so that a reload keeps it. It comes to exist with its first message.
        return RedirectResponse(link("/playground", session=f"playground-{secrets.token_hex(4)}"), 303)
    shown: dict[str, Any] = {"row": None}
    try:
        shown = await _session(services.ledgers, caller, check_session_id(session), None)
    except RefusedError as error:
        if error.status != 404:
            raise
    said = shown["branch"].path.values() if shown["row"] else ()
    history = dumps([message for step in said for message in step.messages]).decode()
    return page(request, "playground.html", session_id=session, history=history, settings=services.settings, **shown)


@router.get("/docs")
async def docs(request: Request) -> Response:
    described = request.app.openapi()
    return page(request, "reference.html", topics=reference.topics(described), shapes=reference.shapes(described))


async def _session(ledgers: Ledgers, caller: Caller, session_id: str, turn: int | None) -> dict[str, Any]:
    now = await ledgers.ledger(caller, session_id)
    turn = None if turn is None or turn >= now.ledger.turn.number else turn
    then = now if turn is None else await ledgers.ledger(caller, session_id, turn)
    records, verdicts = await ledgers.turns(caller, session_id)
    attempts = by_node(records)
    return {
        "row": await ledgers.row(caller, session_id),
        "turn": turn,
        "branch": now.ledger,
        "ledger": LedgerOut.of(then.version, then.ledger),
        "past": then.ledger,
        "steps": transcript(now.ledger, then.ledger, attempts, turn),
        "verdicts": verdicts,
        "elsewhere": [tried[-1] for node, tried in attempts.items() if node not in now.ledger.path],
        "brief": await ledgers.brief(caller, session_id) if turn is None and now.ledger.current() else [],
    }

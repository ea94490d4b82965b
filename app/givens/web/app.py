"""The application: its routes and its error handling."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles

from givens.bootstrap import Services
from givens.schemas.examples import with_examples
from givens.service.background import running
from givens.service.errors import StoreError
from givens.service.log import log
from givens.service.models import listed_models
from givens.service.records import TurnRecord
from givens.service.reports.queries import Reports
from givens.settings import Settings
from givens.web import metrics, reference
from givens.web.api import routes as api
from givens.web.dashboard import pages
from givens.web.dashboard.rendering import compile_templates
from givens.web.errors import handle_errors
from givens.web.middleware import install_middleware
from givens.web.proxy import routes as proxy
from givens.web.proxy.azure_routes import AzureRoutes
from givens.web.proxy.handler import log_turn
from givens.web.proxy.stored_responses import StoredResponses
from givens.web.security.browser_headers import BrowserHeaders
from givens.web.services import Served

_TALLY_SECONDS = 60
_WARM_UP_SECONDS = 2

health = APIRouter(tags=["Health"])


@health.get("/healthz", summary="Whether the process is alive")
async def healthz() -> dict[str, str]:
    return {"status": "ok"}


@health.get("/readyz", summary="Whether the database answers")
async def readyz(services: Served) -> dict[str, str]:
    await services.ping_store()
    return {"status": "ok"}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return with_examples(super().openapi())


def create_app(settings: Settings, start: Callable[[], AbstractAsyncContextManager[Services]]) -> FastAPI:
    meter = metrics.Metrics(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with _traces(settings) as observers, start() as services, _preparing_reports(services.ledgers.reports):
            services.turns.observers += [meter.observe, *observers]
            services.turns.reading_observers.append(meter.analysed)
            app.state.services = services
            app.state.stored_responses = StoredResponses(services.transcripts)
            services.turns.reply_observers += [app.state.stored_responses.note, log_turn]
            await services.keyring.refresh()
            async with running(services.keyring.follow()):
                yield

    app = _App(
        title="Givens",
        summary="A proxy that makes a conversation work as well as a single, complete prompt.",
        version=version("givens"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # Its own telemetry costs time on every request, and records exceptions, which can quote a user.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.metrics = meter
    handle_errors(app)
    for router in (proxy.router, api.router, health, metrics.router, pages.router, reference.router):
        # `include_router` would work out every route's dependencies again, which is a third of a start.
        app.router.routes.extend(router.routes)
    app.mount(reference.FILES, StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(packages=[("givens.web.dashboard", "static")]))
    install_middleware(app, settings)
    # These are outside the guard, and so see its refusals too.
    app.add_middleware(BrowserHeaders)
    app.add_middleware(metrics.CountResponses, metrics=meter)
    if settings.otlp_endpoint:
        from givens.web.tracing import TimeRequests

        app.add_middleware(TimeRequests)
    app.add_middleware(AzureRoutes)
    return app


@asynccontextmanager
async def _traces(settings: Settings) -> AsyncIterator[list[Callable[[TurnRecord], None]]]:
    if not settings.otlp_endpoint:
        yield []
        return
    from givens.web.tracing import Tracing

    tracing = Tracing(settings.otlp_endpoint)
    try:
        yield [tracing.observe]
    finally:
        await asyncio.to_thread(tracing.close)


@asynccontextmanager
async def _preparing_reports(reports: Reports) -> AsyncIterator[None]:
    """So that whoever opens the overview after a month does not wait for a month's sums, or for its templates."""

    async def warm_up() -> None:
        # The requests that were waiting for the start go first.
        await asyncio.sleep(_WARM_UP_SECONDS)
        await asyncio.to_thread(listed_models)
        await asyncio.to_thread(compile_templates)

    async def keep_up() -> None:
        await asyncio.sleep(_WARM_UP_SECONDS)
        while True:
            try:
                await reports.catch_up()
            except StoreError as error:
                log.warning("tallies_behind", detail=str(error))
            await asyncio.sleep(_TALLY_SECONDS)

    async with running(keep_up()), running(warm_up()):
        yield

"""The application: its routes and its error handling."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from givens.settings import Settings
from givens.web import proxy
from givens.web.api import routes
from givens.web.errors import handle_errors
from givens.web.guards import install_guards
from givens.web.services import Served, Services

health = APIRouter(tags=["Health"])


@health.get("/healthz", summary="Whether the process is alive")
async def healthz() -> dict[str, str]:
    return {"status": "ok"}


@health.get("/readyz", summary="Whether the database answers")
async def readyz(services: Served) -> dict[str, str]:
    await services.ping_store()
    return {"status": "ok"}


def create_app(settings: Settings, start: Callable[[], AbstractAsyncContextManager[Services]]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with start() as app.state.services:
            yield

    summary = "A proxy that makes a conversation work as well as a single, complete prompt."
    app = FastAPI(title="Givens", summary=summary, version=version("givens"), lifespan=lifespan, redoc_url=None)
    handle_errors(app)
    for router in (proxy.router, routes.router, health):
        app.include_router(router)
    install_guards(app, settings)
    return app

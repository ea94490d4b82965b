"""The proxy as a server: for uvicorn's workers, or inside another program."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI

from givens.bootstrap import migrate, migrated, open_services
from givens.logs import configure_logging
from givens.service.ports import Analyst
from givens.settings import Settings, SettingsError, load_settings
from givens.store.keys import SqlKeys
from givens.web.app import create_app
from givens.web.security.cross_site import is_loopback

_OBJECTS_BEFORE_COLLECTING = 20_000


def build_app(settings: Settings, analyst: Analyst | None = None) -> FastAPI:
    return create_app(settings, partial(open_services, settings, analyst))


def app_from_environment() -> FastAPI:
    """For uvicorn's worker processes."""
    settings = load_settings()
    configure_logging(settings.log_level)
    app = build_app(settings)
    # What exists by now lasts as long as the process, and scanning it would stall requests.
    gc.freeze()
    # A request's thousands of messages hold no cycles, and by default would set off a collection every 700.
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    gc.enable()
    return app


async def prepare_to_serve(settings: Settings) -> None:
    async with migrated(settings) as database:
        if not (is_loopback(settings.host) or settings.allow_no_keys or await SqlKeys(database).all()):
            raise SettingsError(
                f"Anyone who can reach {settings.host} could use this proxy: "
                "create an access key with `givens keys create`, or pass --allow-no-keys."
            )


class _Embedded(uvicorn.Server):
    """uvicorn's own looks at a flag ten times a second, and pauses as it stops even if nobody is connected."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready, self.stop = asyncio.Event(), asyncio.Event()

    async def main_loop(self) -> None:
        self.ready.set()
        await self.stop.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
            return
        for server in self.servers:
            server.close()
        await self.lifespan.shutdown()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C belongs to the program that this server runs in."""
        yield


@asynccontextmanager
async def embedded_proxy(settings: Settings, analyst: Analyst | None = None) -> AsyncIterator[str]:
    """The real proxy on a free loopback port, in this event loop. Yields its root URL."""
    await migrate(settings)
    config = uvicorn.Config(
        build_app(settings, analyst), log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = _Embedded(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Connections inherit this. asyncio sets it only on a socket whose protocol was named, and without it each
        # response on a kept connection waits some 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: server.ready.set())
        try:
            await server.ready.wait()
            yield url
        finally:
            server.stop.set()
            await serving


@asynccontextmanager
async def scratch_proxy(settings: Settings, analyst: Analyst | None = None) -> AsyncIterator[str]:
    """The same, on a database that is thrown away afterwards."""
    with TemporaryDirectory(prefix="givens-") as folder:
        scratch = settings.model_copy(update={"database": f"sqlite:///{folder}/givens.db", "webhooks": {}})
        async with embedded_proxy(scratch, analyst) as url:
            yield url

"""`givens serve`."""

import asyncio
import gc
import os
import signal
import socket
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from givens.cli import options
from givens.cli.common import fail, reporting

# Longer than load balancers keep an idle connection, so that they never send a request into one that is closing.
_KEEP_ALIVE_SECONDS = 75
# A worker that is silent for longer is replaced. On a busy machine, uvicorn's 5 s would kill each one as it starts.
_WORKER_SECONDS = 60


def serve(
    context: typer.Context,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one.", show_default="8400")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes.", show_default="1")] = None,
    config: options.Config = None,
    upstream: options.Upstream = None,
    analyst_model: options.AnalystModel = None,
    analyst_style: options.AnalystStyle = None,
    database: options.DatabaseUrl = None,
    mode: Annotated[str | None, typer.Option(help="enforce, shadow or off.", show_default="enforce")] = None,
    default_profile: Annotated[
        str | None, typer.Option(help="For requests that name none, such as codex, claude-code or aider.")
    ] = None,
    local: options.Local = False,
    local_model: Annotated[
        str | None,
        typer.Option(help="The model for --local, by its name on Hugging Face.", show_default="SmolLM2-1.7B"),
    ] = None,
    allow_no_keys: Annotated[
        bool, typer.Option("--allow-no-keys", help="Serve other machines although no access key exists.")
    ] = False,
) -> None:
    """Run the proxy."""
    # Imports make many objects and no garbage. `app_from_environment` switches the collector on again.
    gc.disable()
    import uvicorn

    from givens.llm.local import local_upstream
    from givens.settings import load_settings
    from givens.web.server import prepare_to_serve

    given = {name: value for name, value in context.params.items() if value is not None and value is not False}
    # Workers are processes of their own, and read their settings from the environment.
    os.environ.update({f"GIVENS_{name.upper()}": str(value) for name, value in given.items()})
    with reporting(), ExitStack() as stack:
        # uvicorn raises the signal again once it has drained. By default that would skip the clean-up of `stack`.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        settings = load_settings()
        if local and upstream:
            fail("Give --local or --upstream, not both.")
        if local_model and not settings.local:
            fail("--local-model goes with --local.")
        asyncio.run(prepare_to_serve(settings))
        port = _free_port(settings.host, settings.port)
        if settings.workers > 1:
            # Where the workers pool their metrics.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory(prefix="givens-metrics-"))
        if settings.local:
            os.environ["GIVENS_UPSTREAM"] = stack.enter_context(local_upstream(settings.local_model))
        address = f"[{settings.host}]" if ":" in settings.host else settings.host
        typer.echo(f"Givens is at http://{address}:{port}. Set your client's base_url to http://{address}:{port}/v1")
        uvicorn.run(
            "givens.web.server:app_from_environment",
            factory=True,
            host=settings.host,
            port=port,
            workers=settings.workers,
            access_log=False,
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_worker_healthcheck=_WORKER_SECONDS,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=settings.shutdown_timeout,
        )


def _free_port(host: str, port: int) -> int:
    """Tried before anything slow is started."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        fail(f"Cannot listen on {host}:{port}: {(error.strerror or str(error)).partition(' (while')[0]}.")

"""`givens serve`."""

import asyncio
import os
import socket
from contextlib import ExitStack
from typing import Annotated

import typer

from givens.cli.common import AnalystModel, Config, DatabaseUrl, Upstream, fail, reporting


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one.", show_default="8400")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes.", show_default="1")] = None,
    config: Config = None,
    upstream: Upstream = None,
    analyst_model: AnalystModel = None,
    analyst_style: Annotated[
        str | None, typer.Option(help="json, or questions for a small model.", show_default="json")
    ] = None,
    database: DatabaseUrl = None,
    mode: Annotated[str | None, typer.Option(help="enforce, shadow or off.", show_default="enforce")] = None,
    local: Annotated[bool, typer.Option("--local", help="Run a small model on this machine. Needs no key.")] = False,
) -> None:
    """Run the proxy."""
    import uvicorn

    from givens.bootstrap import migrate
    from givens.llm.local import local_upstream
    from givens.settings import load_settings

    given = {
        "config": config,
        "host": host,
        "port": port,
        "workers": workers,
        "upstream": upstream,
        "analyst_model": analyst_model,
        "analyst_style": analyst_style,
        "database": database,
        "mode": mode,
        "local": local or None,
    }
    # Workers are processes of their own, and read their settings from the environment.
    os.environ.update({f"GIVENS_{name.upper()}": str(value) for name, value in given.items() if value is not None})
    with reporting(), ExitStack() as stack:
        settings = load_settings()
        if local and upstream:
            fail("Give --local or --upstream, not both.")
        port = _free_port(settings.host, settings.port)
        asyncio.run(migrate(settings))
        if settings.local:
            os.environ["GIVENS_UPSTREAM"] = stack.enter_context(local_upstream(settings.local_model))
        address = f"[{settings.host}]" if ":" in settings.host else settings.host
        typer.echo(f"Givens is at http://{address}:{port}. Set your client's base_url to http://{address}:{port}/v1")
        uvicorn.run(
            "givens.bootstrap:app_from_environment",
            factory=True,
            host=settings.host,
            port=port,
            workers=settings.workers,
            access_log=False,
            log_level="warning",
            server_header=False,
        )


def _free_port(host: str, port: int) -> int:
    """Tried before anything slow is started."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        fail(f"Cannot listen on {host}:{port}: {(error.strerror or str(error)).partition(' (while')[0]}.")

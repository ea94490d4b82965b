"""Run a proxy for the length of one command, on a database that is thrown away afterwards."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from urllib.parse import urlsplit

import typer

from givens.cli.common import fail, only_model
from givens.cli.terminal.client import Client, connect
from givens.llm.local import local_upstream
from givens.llm.targets import ANTHROPIC, OPENAI, target_for
from givens.settings import Settings

Program = Callable[[Client, str], Awaitable[None]]
"""It is given the proxy and the model's name."""

_PATIENT_SECONDS = 300


def on_own_proxy(settings: Settings, model: str | None, program: Program) -> None:
    from givens.logs import configure_logging
    from givens.web.server import scratch_proxy

    async def host(settings: Settings, model: str | None) -> None:
        # OpenAI's key is for the upstream. Another provider's comes from a variable of its own.
        elsewhere = model and target_for(settings, model, model, None).url != (settings.upstream or OPENAI)
        variable = "ANTHROPIC_API_KEY" if settings.upstream == ANTHROPIC else "OPENAI_API_KEY"
        async with scratch_proxy(settings) as url:
            await _run(url, model, program, "" if elsewhere else _key(variable))

    configure_logging("error")
    # Someone is watching, and can stop a slow analyst with Ctrl-C.
    patient = {} if "analyst_timeout" in settings.model_fields_set else {"analyst_timeout": _PATIENT_SECONDS}
    settings = settings.model_copy(update=patient | {"host": "127.0.0.1"})
    with ExitStack() as stack:
        if settings.local:
            model = model or settings.local_model
            typer.echo(f"Starting {model} on this machine.", err=True)
            settings = settings.model_copy(update={"upstream": stack.enter_context(local_upstream(model))})
        asyncio.run(host(settings, model))


def on_running_proxy(url: str, model: str | None, program: Program) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if not usable:
        fail("--url takes an address such as http://127.0.0.1:8400.")
    asyncio.run(_run(url, model, program, _key("OPENAI_API_KEY"), _key("GIVENS_ACCESS_KEY")))


async def _run(url: str, model: str | None, program: Program, provider_key: str, access_key: str = "") -> None:
    async with connect(url, provider_key, access_key) as client:
        await client.get("/healthz")
        await program(client, model or only_model(await client.get("/v1/models")))


def _key(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        fail(f"{name} holds a character that no key has.")
    return key

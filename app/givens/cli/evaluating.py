"""What `givens eval` and `givens replay` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from givens.cli.common import fail, only_model, reporting

if TYPE_CHECKING:
    from givens.settings import Settings


@contextmanager
def evaluating() -> Iterator[None]:
    from givens.evals.errors import EvalError

    with reporting():
        try:
            yield
        except (EvalError, OSError) as error:
            fail(error)
        except KeyboardInterrupt:
            typer.echo("Interrupted. The same command, without any --redo, goes on from here.", err=True)
            raise typer.Exit(130) from None


def with_key(settings: "Settings") -> "Settings":
    """No client is here to bring one."""
    from pydantic import SecretStr

    key = "" if settings.upstream_key else os.environ.get("OPENAI_API_KEY", "").strip()
    return settings.model_copy(update={"upstream_key": SecretStr(key)}) if key else settings


async def upstreams_model(settings: "Settings") -> str:
    from givens.formats.sse import payload_of
    from givens.llm.relay import Relay
    from givens.service.ports import Call
    from givens.service.upstream import Outgoing, body_of

    relay = Relay(settings)
    try:
        incoming = await relay.send(Outgoing("models", b"", "", Call("", ""), method="GET"))
        listing = await body_of(incoming)
    finally:
        await relay.close()
    if incoming.status != 200:
        fail(f"The upstream did not list its models (HTTP {incoming.status}). Name one with --model.")
    return only_model(payload_of(listing.lstrip()))

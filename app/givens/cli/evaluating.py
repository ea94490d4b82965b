"""What `givens eval` and `givens replay` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from givens.cli.common import fail, reporting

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


def evaluation_settings(
    config: Path | None, upstream: str | None, local: bool, model: str | None, style: str | None, timeout: float
) -> "Settings":
    from pydantic import SecretStr

    from givens.settings import load_settings

    if local and upstream:
        fail("Give --local or --upstream, not both.")
    given = {"upstream": upstream, "analyst_model": model, "analyst_style": style, "upstream_timeout": timeout}
    settings = load_settings(config, local=local or None, **given)
    # No client is here to bring a key.
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    return (
        settings if settings.upstream_key or not key else settings.model_copy(update={"upstream_key": SecretStr(key)})
    )


def only_model(settings: "Settings") -> str:
    import asyncio

    from givens.evals import upstream

    key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
    return asyncio.run(upstream.only_model(str(settings.upstream), key))

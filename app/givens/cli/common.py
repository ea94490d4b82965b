"""Options that several commands share, and how a command reports a failure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
DatabaseUrl = Annotated[
    str | None, typer.Option(help="sqlite:///PATH or postgresql://…", show_default="sqlite:///givens.db")
]
Upstream = Annotated[
    str | None, typer.Option(help="An OpenAI-compatible base URL, ending in /v1.", show_default="OpenAI")
]
AnalystModel = Annotated[
    str | None, typer.Option(help="The model that reads each turn.", show_default="the request's own")
]


def fail(message: object) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(2)


@contextmanager
def reporting() -> Iterator[None]:
    """What the user can put right gets one sentence, and no traceback."""
    from givens.llm.local import LocalModelError
    from givens.service.errors import RefusedError, StoreError
    from givens.settings import SettingsError

    try:
        yield
    except (SettingsError, StoreError, RefusedError, LocalModelError) as error:
        fail(error)

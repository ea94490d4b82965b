"""Options that several commands share, and how a command reports a failure."""

import re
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
Local = Annotated[bool, typer.Option("--local", help="Run a small model on this machine. Needs no key.")]
Model = Annotated[str | None, typer.Option(help="The answering model.", show_default="the upstream's only one")]

# Control characters but for tab and newline, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class ProxyError(Exception):
    """A proxy refused a command's request, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, param: object = None) -> None:
        super().__init__(message)
        self.status, self.param = status, param


def visible(text: str) -> str:
    """With nothing left in it that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r", ""))


def fail(message: object) -> NoReturn:
    typer.echo(f"Error: {visible(str(message))}", err=True)
    raise typer.Exit(2)


@contextmanager
def reporting() -> Iterator[None]:
    """What the user can put right gets one sentence, and no traceback."""
    from givens.llm.local import LocalModelError
    from givens.service.errors import RefusedError, StoreError
    from givens.settings import SettingsError

    try:
        yield
    except (SettingsError, StoreError, RefusedError, LocalModelError, ProxyError) as error:
        fail(error)

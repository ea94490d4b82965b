"""How a command finds its settings and its model, and how it reports a failure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from givens.service.errors import RefusedError, StoreError

if TYPE_CHECKING:
    from givens.settings import Settings

_NAMES_SHOWN = 5
# Control characters but for tab and newline, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def settings_for(config: Path | None, upstream: str | None, local: bool, **more: object) -> "Settings":
    from givens.settings import load_settings

    if local and upstream:
        fail("Give --local or --upstream, not both.")
    # Either option beats the other's setting in the environment or the file.
    return load_settings(config, upstream=upstream or None, local=local if local or upstream else None, **more)


def check_profile(settings: "Settings", profile: str | None) -> None:
    if profile and profile not in settings.all_profiles:
        fail(f"The configuration has no profile named {profile}. It has: {', '.join(settings.profiles) or 'none'}.")


def only_model(listing: dict[str, object]) -> str:
    """From the answer of `GET /v1/models`, for a command that names none."""
    listed = listing.get("data")
    names = [str(model.get("id")) for model in listed if isinstance(model, dict)] if isinstance(listed, list) else []
    if len(names) != 1:
        examples = f", such as {', '.join(names[:_NAMES_SHOWN])}" if names else ""
        fail(f"The upstream lists {len(names)} models{examples}. Name one with --model.")
    return names[0]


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
    from givens.settings import SettingsError

    try:
        yield
    except (SettingsError, StoreError, RefusedError, LocalModelError) as error:
        fail(error)

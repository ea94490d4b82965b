"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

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
AnalystStyle = Annotated[
    str | None, typer.Option(help="json, or questions for a small model.", show_default="by the model's name")
]
Profile = Annotated[str | None, typer.Option(help="A profile of the configuration, in place of its policy.")]
Local = Annotated[bool, typer.Option("--local", help="Run a small model on this machine. Needs no key.")]
Model = Annotated[str | None, typer.Option(help="The answering model.", show_default="the upstream's only one")]

Out = Annotated[Path, typer.Option(file_okay=False, help="Gets summary.json and report.html. A run resumes in it.")]
Cache = Annotated[Path | None, typer.Option(file_okay=False, help="Where calls are kept.", show_default="OUT/cache")]
Offset = Annotated[int, typer.Option(min=0, help="The first row, counted from 0.")]
Limit = Annotated[int | None, typer.Option(min=1, help="At most this many rows.")]
Concurrency = Annotated[int, typer.Option(min=1, help="Conversations at a time.")]
Timeout = Annotated[float, typer.Option(min=0.1, help="Seconds for each call.")]
Retries = Annotated[int, typer.Option(min=0, help="For a busy or absent upstream.")]

"""`givens eval-analyst`."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from givens.cli.common import Config, fail, reporting
from givens.cli.evaluate import AnalystStyle, upstream_key


def evaluate_analyst(
    files: Annotated[list[Path], typer.Argument(help="Tasks as for `eval`, or recorded dialogues.")],
    upstream: Annotated[str | None, typer.Option(help="An OpenAI-compatible base URL.")] = None,
    local: Annotated[bool, typer.Option("--local", help="Run a small model on this machine instead.")] = False,
    analyst_model: Annotated[
        str | None, typer.Option(help="The model to measure.", show_default="the upstream's only one")
    ] = None,
    analyst_style: Annotated[AnalystStyle | None, typer.Option(help="How it is asked.")] = None,
    config: Config = None,
    offset: Annotated[int, typer.Option(min=0, help="The first row of each file, counted from 0.")] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="How many rows of each file.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Rows at a time.")] = 4,
    out: Annotated[Path, typer.Option(file_okay=False, help="A run resumes in this folder.")] = Path("eval-results"),
) -> None:
    """Measure the analyst and the gate alone, to choose an analyst model."""
    import asyncio

    from rich.console import Console

    from givens.evals.analyst.run import AnalystOptions, load_checks, run, show
    from givens.evals.errors import EvalError
    from givens.evals.upstream import only_model
    from givens.evals.wiring import metered_pipelines
    from givens.llm.local import local_upstream
    from givens.settings import load_settings

    with reporting():
        settings = load_settings(
            config, upstream=upstream, local=local or None, analyst_model=analyst_model, analyst_style=analyst_style
        )
        try:
            if settings.local:
                model, key = settings.local_model, None
            elif settings.upstream:
                key = settings.upstream_key.get_secret_value() if settings.upstream_key else upstream_key()
                model = settings.analyst_model or asyncio.run(only_model(settings.upstream, key))
            else:
                fail("Name a model server with --upstream URL, or use --local.")
            options = AnalystOptions(files, model, out, offset, limit, concurrency, settings.policy)
            checks = load_checks(options)
            open_pipelines = partial(metered_pipelines, settings)
            with local_upstream(model) if settings.local else nullcontext(str(settings.upstream)) as url:
                summary = asyncio.run(run(options, checks, url, key, open_pipelines, Console(stderr=True)))
        except (EvalError, OSError) as error:
            fail(error)
    show(summary, Console())
    if any(result.failures for result in summary.files.values()):
        raise typer.Exit(1)

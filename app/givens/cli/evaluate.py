"""`givens eval`. Its imports wait until it runs, so that the other commands start quickly."""

from pathlib import Path
from typing import Annotated

import typer

from givens.cli.evaluating import evaluating, evaluation_settings, only_model

_PLAY, _MODEL, _PROXY, _REPORT = "What to play", "Model", "Proxy", "Report"


def evaluate(
    tasks: Annotated[
        Path | None,
        typer.Option(help="A JSON or JSON Lines file of tasks.", show_default="those shipped", rich_help_panel=_PLAY),
    ] = None,
    settings: Annotated[
        str | None,
        typer.Option(
            help="With commas between them, any of: full, full-closing, concat, joined, sharded, recap, snowball, "
            "user-only, givens, givens-reminders, givens-no-gate, interactive, givens-interactive, "
            "givens-interactive-no-gate.",
            show_default="full,sharded,givens",
            rich_help_panel=_PLAY,
        ),
    ] = None,
    orders: Annotated[
        int | None,
        typer.Option(min=1, help="Orders in which to say each task.", show_default="1", rich_help_panel=_PLAY),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="The first row, counted from 0.", rich_help_panel=_PLAY)] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="How many rows.", rich_help_panel=_PLAY)] = None,
    seed: Annotated[int, typer.Option(help="Fixes the orders and the sampling.", rich_help_panel=_PLAY)] = 0,
    replay: Annotated[
        Path | None,
        typer.Option(help="Recordings, or an earlier run's folder: generate last replies only.", rich_help_panel=_PLAY),
    ] = None,
    redo: Annotated[
        str, typer.Option(help="Settings to play afresh. Deletes all of their saved rows.", rich_help_panel=_PLAY)
    ] = "",
    upstream: Annotated[
        str | None,
        typer.Option(
            envvar="GIVENS_UPSTREAM",
            help="An OpenAI-compatible base URL. The key is read from GIVENS_UPSTREAM_KEY or OPENAI_API_KEY.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Run a small model on this machine instead.", rich_help_panel=_MODEL)
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(help="The answering model.", show_default="the upstream's only one", rich_help_panel=_MODEL),
    ] = None,
    temperature: Annotated[float, typer.Option(min=0, max=2, help="For the replies.", rich_help_panel=_MODEL)] = 0,
    max_tokens: Annotated[int, typer.Option(min=1, help="For each reply.", rich_help_panel=_MODEL)] = 1000,
    concurrency: Annotated[int, typer.Option(min=1, help="Conversations at a time.", rich_help_panel=_MODEL)] = 8,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for each call.", rich_help_panel=_MODEL)] = 900,
    retries: Annotated[int, typer.Option(min=0, help="For a busy or absent upstream.", rich_help_panel=_MODEL)] = 4,
    cache: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where calls are kept.", show_default="OUT/cache", rich_help_panel=_MODEL),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The proxy's TOML file.", rich_help_panel=_PROXY),
    ] = None,
    analyst_model: Annotated[
        str | None,
        typer.Option(
            envvar="GIVENS_ANALYST_MODEL",
            help="The model that reads each turn.",
            show_default="the answering model",
            rich_help_panel=_PROXY,
        ),
    ] = None,
    analyst_style: Annotated[
        str | None,
        typer.Option(envvar="GIVENS_ANALYST_STYLE", help="json, or questions.", rich_help_panel=_PROXY),
    ] = None,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The run's folder. A run resumes in it.", rich_help_panel=_REPORT)
    ] = Path("eval-results"),
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Report on what is saved, with no model.", rich_help_panel=_REPORT)
    ] = False,
    run_code: Annotated[
        bool,
        typer.Option("--run-code", help="Score code by running it. This is no sandbox.", rich_help_panel=_REPORT),
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the scores as an SVG file.", rich_help_panel=_REPORT)
    ] = None,
) -> None:
    """Measure what a model loses when a task arrives turn by turn, and how much Givens wins back."""
    import asyncio

    from rich.console import Console

    from givens.evals.errors import EvalError
    from givens.evals.harness import open_harness
    from givens.evals.log import Log
    from givens.evals.options import Options, describe_proxy
    from givens.evals.plan import plan
    from givens.evals.report.output import Selection, write_reports
    from givens.evals.settings import parse_settings
    from givens.evals.simulation import simulate

    async def play() -> None:
        async with open_harness(loaded, cache or out / "cache", retries) as harness:
            # Only now, so that a model that fails to start costs no saved results.
            for setting in afresh:
                log.forget(setting)
            await simulate(planned, harness, log, concurrency, console)

    log, console = Log(out), Console(stderr=True, markup=False, highlight=False)
    with evaluating():
        chosen, afresh = parse_settings((settings or "").split(",")), parse_settings(redo.split(","))
        if settings is not None and not chosen:
            raise EvalError("--settings names no setting.")
        if rescore and afresh:
            raise EvalError("--redo needs a model, so it cannot go with --rescore.")
        if not rescore:
            loaded = evaluation_settings(
                config, None if local else upstream or None, local, analyst_model, analyst_style, timeout
            )
            if loaded.local:
                model = model or loaded.local_model
                loaded = loaded.model_copy(update={"local_model": model})
            elif not (loaded.upstream or model in loaded.models):
                raise EvalError("Name a model server with --upstream URL, or use --local.")
            options = Options(
                out=out,
                model=model or only_model(loaded),
                tasks=tasks or Options.tasks,
                settings=chosen or afresh or Options.settings,
                orders=orders or 1,
                offset=offset,
                limit=limit,
                seed=seed,
                temperature=temperature,
                max_tokens=max_tokens,
                replay=replay,
                redo=afresh,
                proxy=describe_proxy(config, analyst_model, analyst_style),
            )
            if planned := plan(options, log.read(), console.print):
                asyncio.run(play())
        # A setting added to a folder is there to be compared with those that it already holds.
        selection = Selection(offset, limit, orders, chosen if rescore else ())
        summary = write_reports(out, selection, Console(), run_code=run_code, plot=plot)
    if summary.failures:
        raise typer.Exit(1)

"""`givens eval`. Its imports wait until it runs, so that the other commands start quickly."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from givens.evals.options import Options

_PLAY, _MODEL, _PROXY, _REPORT = "What to play", "Model", "Proxy", "Report"


class AnalystStyle(StrEnum):
    JSON = "json"
    QUESTIONS = "questions"


def evaluate(
    tasks: Annotated[
        Path | None,
        typer.Option(help="A JSON or JSON Lines file of tasks.", show_default="those shipped", rich_help_panel=_PLAY),
    ] = None,
    settings: Annotated[
        str | None,
        typer.Option(
            help="With commas between them, any of: full, full-closing, concat, joined, sharded, recap, snowball, "
            "user-only, givens, givens-reminders, givens-no-gate, givens-oracle, interactive, givens-interactive, "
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
        AnalystStyle | None,
        typer.Option(envvar="GIVENS_ANALYST_STYLE", help="How the analyst is asked.", rich_help_panel=_PROXY),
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
    from givens.evals.options import Options, describe_proxy
    from givens.evals.report.output import Selection, write_reports
    from givens.evals.settings import parse_settings
    from givens.evals.upstream import check_url, only_model
    from givens.llm.local import LocalModelError
    from givens.service.errors import StoreError
    from givens.settings import SettingsError, load_settings

    try:
        chosen, afresh = parse_settings((settings or "").split(",")), parse_settings(redo.split(","))
        if settings is not None and not chosen:
            raise EvalError("--settings names no setting.")
        if rescore and afresh:
            raise EvalError("--redo needs a model, so it cannot go with --rescore.")
        if not rescore:
            if local:
                upstream, model = None, model or load_settings(config).local_model
            elif upstream:
                check_url(upstream)
                model = model or asyncio.run(only_model(upstream, upstream_key()))
            else:
                raise EvalError("Name a model server with --upstream URL, or use --local.")
            options = Options(
                out=out,
                model=model,
                tasks=tasks or Options.tasks,
                settings=chosen or afresh or Options.settings,
                orders=orders or 1,
                offset=offset,
                limit=limit,
                seed=seed,
                temperature=temperature,
                max_tokens=max_tokens,
                concurrency=concurrency,
                timeout=timeout,
                retries=retries,
                cache=cache,
                replay=replay,
                redo=afresh,
                proxy=describe_proxy(config, analyst_model, analyst_style),
            )
            _play(options, upstream, config, analyst_model, analyst_style, Console(stderr=True))
        # A setting added to a folder is there to be compared with those that it already holds.
        selection = Selection(offset, limit, orders, chosen if rescore else ())
        summary = write_reports(out, selection, Console(), run_code=run_code, plot=plot)
    except (EvalError, LocalModelError, SettingsError, StoreError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from error
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command, without any --redo, goes on from here.", err=True)
        raise typer.Exit(130) from None
    if summary.failures:
        raise typer.Exit(1)


def upstream_key() -> str | None:
    return (os.environ.get("GIVENS_UPSTREAM_KEY") or os.environ.get("OPENAI_API_KEY") or "").strip() or None


def _play(
    options: "Options",
    upstream: str | None,
    config: Path | None,
    analyst_model: str | None,
    analyst_style: str | None,
    console: "Console",
) -> None:
    """With no upstream, the local model answers. It is started only if there is something left to play."""
    import asyncio
    from contextlib import nullcontext

    from givens.evals.log import Log
    from givens.evals.plan import plan
    from givens.evals.runner import run
    from givens.llm.local import local_upstream

    planned = plan(options, Log(options.out).read(), lambda text: console.print(text, markup=False))
    if not planned:
        return
    options.out.mkdir(parents=True, exist_ok=True)
    start_proxy = None
    if any(conversation.setting.proxied for conversation in planned):
        from givens.evals.wiring import eval_proxy

        start_proxy = eval_proxy(config, analyst_model, upstream is None, analyst_style=analyst_style)
    with nullcontext(upstream) if upstream else local_upstream(options.model) as url:
        asyncio.run(run(options, planned, url, upstream_key() if upstream else None, start_proxy, console))

"""`givens eval`. Its imports wait until it runs, so that the other commands start quickly."""

import asyncio
import os
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import typer

from givens.cli import options
from givens.cli.common import fail, settings_for
from givens.cli.evaluating import evaluating, upstreams_model, with_key


def evaluate(
    tasks: Annotated[Path | None, typer.Option(help="JSON or JSON Lines.", show_default="those shipped")] = None,
    settings: Annotated[str | None, typer.Option(help="Comma-separated.", show_default="full,sharded,givens")] = None,
    orders: Annotated[int | None, typer.Option(min=1, help="In which to say each task.", show_default="1")] = None,
    offset: options.Offset = 0,
    limit: options.Limit = None,
    seed: Annotated[int, typer.Option(help="Fixes the orders and the sampling.")] = 0,
    replay: Annotated[Path | None, typer.Option(help="Recordings, or an earlier run: play only last turns.")] = None,
    redo: Annotated[str, typer.Option(help="Settings to play afresh. Deletes all of their saved rows.")] = "",
    upstream: options.Upstream = None,
    local: options.Local = False,
    model: options.Model = None,
    temperature: Annotated[float, typer.Option(min=0, max=2, help="For the replies.")] = 0,
    max_tokens: Annotated[int, typer.Option(min=1, help="For each reply.")] = 1000,
    config: options.Config = None,
    analyst_model: options.AnalystModel = None,
    analyst_style: options.AnalystStyle = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 900,
    retries: options.Retries = 4,
    cache: options.Cache = None,
    out: options.Out = Path("eval-results"),
    rescore: Annotated[bool, typer.Option("--rescore", help="Report on what is saved, with no model.")] = False,
    run_code: Annotated[bool, typer.Option("--run-code", help="Score code by running it. It is no sandbox.")] = False,
) -> None:
    """Measure what a model loses when a task arrives turn by turn, and how much Givens wins back.

    The settings are full, full-closing, concat, joined, sharded, recap, snowball, user-only, givens, givens-reminders,
    givens-no-gate, interactive, givens-interactive and givens-interactive-no-gate.

    The upstream's key is read from GIVENS_UPSTREAM_KEY or OPENAI_API_KEY.
    """
    from rich.console import Console

    from givens.evals.harness import open_harness
    from givens.evals.log import Conditions, Log, Selection
    from givens.evals.plan import Options, plan
    from givens.evals.report.output import write_reports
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
        chosen, afresh = parse_settings(settings or ""), parse_settings(redo)
        if settings is not None and not chosen:
            fail("--settings names no setting.")
        if rescore and afresh:
            fail("--redo needs a model, so it cannot go with --rescore.")
        if not rescore:
            analyst = {"analyst_model": analyst_model, "analyst_style": analyst_style}
            loaded = with_key(settings_for(config, upstream, local, upstream_timeout=timeout, **analyst))
            if loaded.local:
                model = model or loaded.local_model
                loaded = loaded.model_copy(update={"local_model": model})
            elif not (loaded.upstream or model in loaded.models):
                fail("Name a model server with --upstream URL, or use --local.")
            model = model or asyncio.run(upstreams_model(loaded))
            conditions = Conditions(
                model=model, temperature=temperature, max_tokens=max_tokens, seed=seed, replay=bool(replay)
            )
            selection, proxy = Selection(offset, limit, orders, chosen), _described(config, analyst)
            asked = Options(out, conditions, selection, tasks or Options.tasks, replay, afresh, proxy)
            if planned := plan(asked, log.read(), console.print):
                asyncio.run(play())
        # A setting added to a folder is there to be compared with those that it already holds.
        summary = write_reports(out, Selection(offset, limit, orders, chosen if rescore else ()), run_code=run_code)
    if summary.failures:
        raise typer.Exit(1)


def _described(config: Path | None, analyst: dict[str, str | None]) -> dict[str, str]:
    # A digest, because the file can hold keys and the log gets passed around.
    parts = {"config": sha256(config.expanduser().read_bytes()).hexdigest()[:12] if config else None}
    parts |= {name: value or os.environ.get(f"GIVENS_{name.upper()}") for name, value in analyst.items()}
    return {name: value for name, value in parts.items() if value}

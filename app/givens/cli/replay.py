"""`givens replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from givens.cli.common import AnalystModel, Config, Local, Upstream, fail, visible
from givens.cli.evaluating import evaluating, evaluation_settings, only_model

if TYPE_CHECKING:
    from givens.evals.replay.conversations import Conversation
    from givens.settings import Settings

_ROWS, _RUN = "Which rows of each file", "The run"


def replay(
    files: Annotated[list[Path], typer.Argument(help="Logged requests, or exports of chats. Gzipped or not.")],
    out: Annotated[
        Path, typer.Option(file_okay=False, help="Gets summary.json and report.html. A run resumes in it.")
    ] = Path("replay-results"),
    config: Config = None,
    upstream: Upstream = None,
    local: Local = False,
    model: Annotated[str | None, typer.Option(help="The answering model.", show_default="each row's own")] = None,
    analyst_model: AnalystModel = None,
    analyst_style: Annotated[
        str | None, typer.Option(help="json, or questions for a small model.", show_default="by the model")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="A profile of the configuration, in place of its policy.")] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Answer each changed turn both ways, and have MODEL compare.")
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="The first row, counted from 0.", rich_help_panel=_ROWS)] = 0,
    every: Annotated[int, typer.Option(min=1, help="Every Nth row from there.", rich_help_panel=_ROWS)] = 1,
    others: Annotated[
        bool, typer.Option("--others", help="The rows that --offset and --every leave out.", rich_help_panel=_ROWS)
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.", rich_help_panel=_ROWS)] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Model calls at a time.", rich_help_panel=_RUN)] = 8,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for each call.", rich_help_panel=_RUN)] = 3600,
    retries: Annotated[int, typer.Option(min=0, help="For a busy or absent upstream.", rich_help_panel=_RUN)] = 4,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="For each answer that is judged.", rich_help_panel=_RUN)
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where calls are kept.", show_default="OUT/cache", rich_help_panel=_RUN),
    ] = None,
) -> None:
    """Play recorded conversations through the proxy, and report what it would have changed and cost."""
    import asyncio

    from rich.console import Console

    from givens.evals.harness import open_harness
    from givens.evals.replay import report, run
    from givens.evals.replay.loading import Selection, load_conversations
    from givens.evals.replay.summary import Conditions, Summary
    from givens.evals.report.tables import print_report

    async def play() -> Summary:
        async with open_harness(settings, cache or out / "cache", retries) as harness:
            return await run.replay(conversations, options, harness, Console(stderr=True, highlight=False))

    with evaluating():
        settings = evaluation_settings(config, upstream, local, analyst_model, analyst_style, timeout)
        if settings.local:
            settings = settings.model_copy(update={"analyst_model": settings.analyst_model or settings.local_model})
        if profile and profile not in settings.all_profiles:
            fail(f"The configuration has no profile named {profile}. It has: {', '.join(settings.profiles) or 'none'}.")
        conversations, skipped = load_conversations(files, Selection(offset, every, others, limit))
        conversations, assumed = _with_models(conversations, settings, model, judge)
        answerers = {exchange.chat.model for one in conversations for exchange in one.exchanges}
        analysts = {settings.analyst_model} if settings.analyst_model else answerers
        _check_keys(settings, analysts | ({judge, *answerers} if judge else set()))
        out.mkdir(parents=True, exist_ok=True)
        conditions = Conditions(
            analyst_model=settings.analyst_model,
            analyst_styles=sorted({settings.style_for(name) for name in analysts}),
            profile=profile,
            judge=judge,
            assumed_model=assumed,
            skipped_rows=skipped,
        )
        options = run.Options(out, conditions, concurrency, max_tokens)
        summary = asyncio.run(play())
    print_report(report.report_of(summary), Console())
    typer.echo(visible(f"Wrote report.html, summary.json and turns.jsonl in {out}"))
    if summary.failures or summary.unjudged:
        raise typer.Exit(1)


def _with_models(
    conversations: "list[Conversation]", settings: "Settings", model: str | None, judge: str | None
) -> "tuple[list[Conversation], str | None]":
    """Also returns the model that was assumed for the rows that name none."""
    # The local server has one model, and it must give both answers.
    if model := model or (settings.local_model if settings.local and judge else None):
        return [conversation.answered_by(model, always=True) for conversation in conversations], None
    if all(conversation.names_its_model for conversation in conversations):
        return conversations, None
    assumed = settings.analyst_model or judge
    if not assumed and settings.upstream:
        assumed = only_model(settings)
    if not assumed:
        fail("The rows name no model. Name one with --model, or use --local.")
    return [conversation.answered_by(assumed) for conversation in conversations], assumed


def _check_keys(settings: "Settings", called: set[str]) -> None:
    """So that a forgotten option does not send a team's logs to OpenAI, only to have them refused."""
    from givens.llm.targets import OPENAI, target_for

    for name in () if settings.local else sorted(called):
        target = target_for(settings, name, name, None)
        if target.url == OPENAI and not target.key:
            fail(f"There is no way to reach {name}. Set OPENAI_API_KEY, name a server with --upstream, or use --local.")

"""`givens replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from givens.cli.common import AnalystModel, Config, Local, Upstream, fail, reporting, visible
from givens.cli.evaluate import upstream_key

if TYPE_CHECKING:
    from givens.evals.replay.conversations import Conversation
    from givens.settings import Settings

_ROWS, _RUN = "Which rows of each file", "The run"


def replay(
    files: Annotated[list[Path], typer.Argument(help="JSON lines with `messages`, or exported sessions.")],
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
    from contextlib import ExitStack

    from rich.console import Console

    from givens.evals.errors import EvalError
    from givens.evals.replay import report, run
    from givens.evals.replay.loading import Selection, load_conversations
    from givens.evals.replay.summary import Conditions, Summary
    from givens.evals.wiring import replay_models
    from givens.llm.local import local_upstream

    async def play() -> Summary:
        async with replay_models(settings, cache or out / "cache", retries) as models:
            return await run.replay(conversations, options, models, Console(stderr=True, highlight=False))

    with reporting(), ExitStack() as stack:
        settings = _settings(config, upstream, local, analyst_model, analyst_style, timeout)
        if profile and profile not in settings.profiles:
            fail(f"The configuration has no profile named {profile}. It has: {', '.join(settings.profiles) or 'none'}.")
        try:
            conversations = load_conversations(files, Selection(offset, every, others, limit))
            conversations, assumed = _with_models(conversations, settings, model, judge)
            answerers = {exchange.chat.model for one in conversations for exchange in one.exchanges}
            analysts = {settings.analyst_model} if settings.analyst_model else answerers
            _check_keys(settings, analysts | ({judge, *answerers} if judge else set()))
            out.mkdir(parents=True, exist_ok=True)
            if settings.local:
                url = stack.enter_context(local_upstream(settings.local_model))
                settings = settings.model_copy(update={"upstream": url})
            conditions = Conditions(
                analyst_model=settings.analyst_model,
                analyst_styles=sorted({settings.style_for(name) for name in analysts}),
                profile=profile,
                judge=judge,
                assumed_model=assumed,
            )
            policy = settings.profiles[profile] if profile else settings.policy
            options = run.Options(
                out, conditions, policy, settings.window, settings.price_list(), concurrency, max_tokens
            )
            summary = asyncio.run(play())
        except (EvalError, OSError) as error:
            fail(error)
        except KeyboardInterrupt:
            typer.echo("Interrupted. The same command goes on from here.", err=True)
            raise typer.Exit(130) from None
    report.print_summary(summary, Console())
    for line in (*report.notes(summary), f"Wrote report.html, summary.json and turns.jsonl in {out}"):
        typer.echo(visible(line))
    if summary.failures or summary.unjudged:
        raise typer.Exit(1)


def _settings(
    config: Path | None, upstream: str | None, local: bool, model: str | None, style: str | None, timeout: float
) -> "Settings":
    from pydantic import SecretStr

    from givens.settings import load_settings

    if local and upstream:
        fail("Give --local or --upstream, not both.")
    given = {"upstream": upstream, "analyst_model": model, "analyst_style": style, "upstream_timeout": timeout}
    settings = load_settings(config, local=local or None, **given)
    if settings.local:
        return settings.model_copy(update={"analyst_model": settings.analyst_model or settings.local_model})
    # No client is here to bring a key.
    key = upstream_key()
    return settings.model_copy(update={"upstream_key": settings.upstream_key or (SecretStr(key) if key else None)})


def _with_models(
    conversations: "list[Conversation]", settings: "Settings", model: str | None, judge: str | None
) -> "tuple[list[Conversation], str | None]":
    """Also returns the model that was assumed for the rows that name none."""
    import asyncio

    from givens.evals.upstream import only_model

    # The local server has one model, and it must give both answers.
    if model := model or (settings.local_model if settings.local and judge else None):
        return [conversation.answered_by(model, always=True) for conversation in conversations], None
    if all(conversation.names_its_model for conversation in conversations):
        return conversations, None
    assumed = settings.analyst_model or judge
    if not assumed and settings.upstream:
        key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
        assumed = asyncio.run(only_model(settings.upstream, key))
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

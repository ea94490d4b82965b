"""`givens replay`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from givens.cli import options
from givens.cli.common import check_profile, fail, settings_for
from givens.cli.evaluating import evaluating, upstreams_model, with_key

if TYPE_CHECKING:
    from givens.evals.replay.conversations import Conversation
    from givens.settings import Settings


def replay(
    files: Annotated[list[Path], typer.Argument(help="Logged requests, or exports of chats. Gzipped or not.")],
    out: options.Out = Path("replay-results"),
    config: options.Config = None,
    upstream: options.Upstream = None,
    local: options.Local = False,
    model: Annotated[str | None, typer.Option(help="The answering model.", show_default="each row's own")] = None,
    analyst_model: options.AnalystModel = None,
    analyst_style: options.AnalystStyle = None,
    profile: options.Profile = None,
    judge: Annotated[str | None, typer.Option(help="A model that compares the answers to each changed turn.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="For each answer that is judged.")] = None,
    offset: options.Offset = 0,
    every: Annotated[int, typer.Option(min=1, help="Every Nth row of each file, from --offset on.")] = 1,
    others: Annotated[bool, typer.Option("--others", help="The rows that --offset and --every leave out.")] = False,
    limit: options.Limit = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 3600,
    retries: options.Retries = 4,
    cache: options.Cache = None,
) -> None:
    """Play recorded conversations through the proxy, and report what it would have changed and cost.

    Each turn is also written to OUT/turns.jsonl.
    """
    from givens.evals.harness import open_harness
    from givens.evals.replay import run
    from givens.evals.replay.loading import Selection, load_conversations
    from givens.evals.replay.summary import Conditions, Summary

    async def play() -> Summary:
        async with open_harness(settings, cache or out / "cache", retries) as harness:
            return await run.replay(conversations, conditions, out, harness, concurrency, max_tokens)

    with evaluating():
        analyst = {"analyst_model": analyst_model, "analyst_style": analyst_style}
        settings = with_key(settings_for(config, upstream, local, upstream_timeout=timeout, **analyst))
        if settings.local:
            settings = settings.model_copy(update={"analyst_model": settings.analyst_model or settings.local_model})
        check_profile(settings, profile)
        conversations, skipped = load_conversations(files, Selection(offset, every, others, limit))
        conversations, assumed = _with_models(conversations, settings, model, judge)
        answerers = {logged.chat.model for one in conversations for logged in one.requests}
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
        summary = asyncio.run(play())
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
        assumed = asyncio.run(upstreams_model(settings))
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

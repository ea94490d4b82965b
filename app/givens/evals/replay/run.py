"""A whole replay: play the conversations, judge the changed turns, and write the reports."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from givens.core.gate.policy import Policy
from givens.evals.errors import CallError, EvalError
from givens.evals.playback import Pipeline
from givens.evals.replay.calls import CachedUpstream
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.judging import Job, Judge
from givens.evals.replay.playing import Played, Player
from givens.evals.replay.report import write_reports
from givens.evals.replay.summary import Conditions, Failure, Summary, summarise
from givens.evals.replay.usage import meter
from givens.service.cost.prices import Prices
from givens.service.errors import RefusedError
from givens.service.ports import Answerer

_LINES_OF_PROGRESS = 20
_OUTAGES_IN_A_ROW = 10


@dataclass(frozen=True, slots=True)
class Models:
    """The way to every model of a replay. `wiring.replay_models` makes it."""

    new_pipeline: Callable[[], Pipeline]
    answerer: Answerer
    upstream: CachedUpstream


@dataclass(frozen=True, slots=True)
class Options:
    out: Path
    conditions: Conditions
    policy: Policy
    window: Callable[[str], int | None]
    prices: Prices
    concurrency: int
    max_tokens: int | None = None


async def replay(conversations: Sequence[Conversation], options: Options, models: Models, console: Console) -> Summary:
    """A run resumes by playing everything again: the calls that were answered come from the cache."""
    played, failures = await _play(conversations, options, models, console)
    if options.conditions.judge:
        judge = Judge(options.conditions.judge, models.answerer, models.upstream, options.max_tokens)
        await compare(played, judge, options.concurrency, console)
    console.print(f"Model calls: {models.upstream.made:,} made, {models.upstream.reused:,} from the cache.")
    metered = meter(played)
    summary = summarise(played, metered, options.conditions, failures, options.prices)
    write_reports(options.out, summary, played, metered, options.prices)
    return summary


async def compare(played: Sequence[Played], judge: Judge, concurrency: int, console: Console) -> None:
    """Gives each changed turn its comparison."""
    changed = [outcome for one in played for outcome in one.turns if outcome.changed]
    await _work("Answering", judge.answering(changed), concurrency, console)
    await _work("Judging", judge.judging(changed), concurrency, console)


async def _play(
    conversations: Sequence[Conversation], options: Options, models: Models, console: Console
) -> tuple[list[Played], list[Failure]]:
    player = Player(models.new_pipeline, options.policy, options.window, models.upstream)
    played: dict[int, Played] = {}
    failures: list[Failure] = []
    outages = 0

    async def play(number: int, conversation: Conversation) -> None:
        nonlocal outages
        try:
            played[number], outages = await player.play(conversation, f"replay-{number}"), 0
        except (CallError, RefusedError) as error:
            failures.append(Failure(file=conversation.file, row=conversation.row, error=str(error)))
            outages += isinstance(error, CallError)
            # With a wrong key or a spent quota, every other conversation would fail in the same way, and as slowly.
            if outages >= max(options.concurrency, _OUTAGES_IN_A_ROW if played else 1):
                raise EvalError(str(error)) from error

    jobs: list[Job] = [partial(play, number, conversation) for number, conversation in enumerate(conversations)]
    await _work("Playing", jobs, options.concurrency, console)
    if not played:
        raise EvalError(failures[0].error)
    return [played[number] for number in sorted(played)], failures


async def _work(title: str, jobs: Sequence[Job], concurrency: int, console: Console) -> None:
    waiting, done = iter(jobs), 0

    async def worker() -> None:
        nonlocal done
        for job in waiting:
            await job()
            done += 1
            progress.advance(bar)
            if not console.is_terminal and (done == len(jobs) or not done % (len(jobs) // _LINES_OF_PROGRESS + 1)):
                console.print(f"{title}: {done:,} of {len(jobs):,}")
            # A job that is answered from the cache never waits, and Ctrl-C needs a turn too.
            await asyncio.sleep(0)

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not (console.is_terminal and jobs)) as progress:
        bar = progress.add_task(title, total=len(jobs))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in jobs[:concurrency]:
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

"""A whole replay: play the conversations, judge the changed turns, and write the reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from givens.evals.errors import CallError, EvalError
from givens.evals.harness import Harness, Job, work
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.judging import Judge
from givens.evals.replay.playing import Played, play_back
from givens.evals.replay.report import write_reports
from givens.evals.replay.summary import Conditions, Failure, Summary, summarise
from givens.evals.replay.usage import meter
from givens.service.errors import RefusedError

_OUTAGES_IN_A_ROW = 10


@dataclass(frozen=True, slots=True)
class Options:
    out: Path
    conditions: Conditions
    concurrency: int
    max_tokens: int | None = None


async def replay(
    conversations: Sequence[Conversation], options: Options, harness: Harness, console: Console
) -> Summary:
    """A run resumes by playing everything again: the calls that were answered come from the cache."""
    played, failures = await _play(conversations, options, harness, console)
    if options.conditions.judge:
        judge = Judge(options.conditions.judge, harness.calls, options.max_tokens)
        await compare(played, judge, options.concurrency, console)
    console.print(f"Model calls: {harness.calls.made:,} made, {harness.calls.reused:,} from the cache.")
    metered, prices = meter(played), harness.settings.price_list()
    summary = summarise(played, metered, options.conditions, failures, prices)
    write_reports(options.out, summary, played, metered, prices)
    return summary


async def compare(played: Sequence[Played], judge: Judge, concurrency: int, console: Console) -> None:
    """Gives each changed turn its comparison."""
    changed = [outcome for one in played for outcome in one.turns if outcome.changed]
    await work("Answering", judge.answering(changed), concurrency, console)
    await work("Judging", judge.judging(changed), concurrency, console)


async def _play(
    conversations: Sequence[Conversation], options: Options, harness: Harness, console: Console
) -> tuple[list[Played], list[Failure]]:
    played: dict[int, Played] = {}
    failures: list[Failure] = []
    outages = 0

    async def play(number: int, conversation: Conversation) -> None:
        nonlocal outages
        try:
            played[number], outages = await play_back(conversation, harness, options.conditions.profile), 0
        except (CallError, RefusedError) as error:
            failures.append(Failure(file=conversation.file, row=conversation.row, error=str(error)))
            outages += isinstance(error, CallError)
            # With a wrong key or a spent quota, every other conversation would fail in the same way, and as slowly.
            if outages >= max(options.concurrency, _OUTAGES_IN_A_ROW if played else 1):
                raise EvalError(str(error)) from error

    jobs: list[Job] = [partial(play, number, conversation) for number, conversation in enumerate(conversations)]
    await work("Playing", jobs, options.concurrency, console)
    if not played:
        raise EvalError(failures[0].error)
    return [played[number] for number in sorted(played)], failures

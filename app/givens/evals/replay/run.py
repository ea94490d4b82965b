"""A whole replay: play the conversations, judge the changed turns, and write the reports."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rich.console import Console

from givens.evals.errors import CallError, EvalError
from givens.evals.harness import Harness, Job, work
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.judging import Judge
from givens.evals.replay.playing import play_back
from givens.evals.replay.replayed import Played
from givens.evals.replay.report import write_reports
from givens.evals.replay.summary import Conditions, Failure, Summary, summarise
from givens.service.errors import RefusedError

_OUTAGES_IN_A_ROW = 10


async def replay(
    conversations: Sequence[Conversation],
    conditions: Conditions,
    out: Path,
    harness: Harness,
    concurrency: int,
    max_tokens: int | None = None,
) -> Summary:
    """A run resumes by playing everything again: the calls that were answered come from the cache."""
    console, prices = Console(stderr=True, highlight=False), harness.settings.price_list()
    played: dict[int, Played] = {}
    failures: list[Failure] = []
    outages = 0

    async def play(number: int, conversation: Conversation) -> None:
        nonlocal outages
        try:
            played[number], outages = await play_back(conversation, harness, conditions.profile), 0
        except (CallError, RefusedError) as error:
            failures.append(Failure(file=conversation.file, row=conversation.row, error=str(error)))
            outages += isinstance(error, CallError)
            # With a wrong key or a spent quota, every other conversation would fail in the same way, and as slowly.
            if outages >= max(concurrency, _OUTAGES_IN_A_ROW if played else 1):
                raise EvalError(str(error)) from error

    jobs: list[Job] = [partial(play, number, conversation) for number, conversation in enumerate(conversations)]
    await work("Playing", jobs, concurrency, console)
    if not played:
        raise EvalError(failures[0].error)
    ordered = [played[number] for number in sorted(played)]
    if conditions.judge:
        await Judge(conditions.judge, harness.calls, max_tokens).compare(ordered, concurrency, console)
    console.print(f"Model calls: {harness.calls.made:,} made, {harness.calls.reused:,} from the cache.")
    summary = summarise(ordered, conditions, failures, prices)
    write_reports(out, summary, ordered, prices)
    return summary

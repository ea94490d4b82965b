"""Run the checks on files of tasks or dialogues, and sum them up."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
from pydantic import BaseModel
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from givens.core.gate.policy import Policy
from givens.evals.analyst.checks import MEASURES, Cases, Start, check_dialogue, check_task
from givens.evals.cache import Cache
from givens.evals.errors import EvalError
from givens.evals.files import write_whole
from givens.evals.meter import Meter
from givens.evals.playback import Pipeline, Playback
from givens.evals.rows import read_rows
from givens.evals.settings import system_prompt
from givens.evals.statistics import Estimate, ratio
from givens.evals.tasks import load_tasks
from givens.service.errors import AnalystError

Check = Callable[[Start], Cases]


@dataclass(frozen=True)
class AnalystOptions:
    files: Sequence[Path]
    model: str
    out: Path
    offset: int = 0
    limit: int | None = None
    concurrency: int = 4
    policy: Policy = Policy()  # noqa: RUF009  (it is frozen)


class FileResult(BaseModel):
    rows: int = 0
    turns: int = 0
    unread: int = 0
    tokens: int = 0
    failures: list[str] = []
    measures: dict[str, Estimate] = {}


class AnalystSummary(BaseModel):
    model: str
    files: dict[str, FileResult]


def load_checks(options: AnalystOptions) -> dict[str, list[Check]]:
    end = options.offset + options.limit if options.limit else None
    return {str(path): _checks_of(path)[options.offset : end] for path in options.files}


async def run(
    options: AnalystOptions,
    checks: dict[str, list[Check]],
    upstream: str,
    key: str | None,
    open_pipelines: Callable[[str], AbstractAsyncContextManager[Callable[[], Pipeline]]],
    console: Console,
) -> AnalystSummary:
    """Calls are cached in `options.out`, so a run that was interrupted goes on from where it was."""
    timeout = aiohttp.ClientTimeout(total=900)
    async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as http:
        meter = Meter(http, upstream, key, Cache(options.out / "cache"), retries=4)
        async with meter.serve() as url, open_pipelines(url) as pipeline:
            with Progress(console=console, disable=not console.is_terminal) as progress:
                bar = progress.add_task("Reading", total=sum(map(len, checks.values())))
                step = partial(progress.advance, bar)
                files = {name: await _run_file(options, pipeline, rows, step) for name, rows in checks.items()}
    summary = AnalystSummary(model=options.model, files=files)
    write_whole(options.out / "analyst.json", summary.model_dump_json(indent=2).encode())
    return summary


def show(summary: AnalystSummary, console: Console) -> None:
    for name, result in summary.files.items():
        heading = f"{name}: {result.rows} rows, {result.turns} turns, {result.unread} unread, {result.tokens:,} tokens"
        console.print(heading, markup=False, highlight=False, soft_wrap=True)
        table = Table("Measure", "Share", "95% interval", "n", box=None)
        for measure, found in result.measures.items():
            bounds = "" if found.low is None or found.high is None else f"{found.low:.1%} to {found.high:.1%}"
            table.add_row(MEASURES[measure], f"{found.value:.1%}", bounds, str(found.n))
        console.print(table, "")
        for failure in result.failures:
            console.print(f"Failed, and not counted: {failure}", markup=False, highlight=False)


def _checks_of(path: Path) -> list[Check]:
    rows = read_rows(path)
    if "shards" in rows[0]:
        return [partial(check_task, task, system_prompt(task)) for task in load_tasks(path).tasks]
    for number, row in enumerate(rows, 1):
        if not _is_dialogue(row):
            raise EvalError(f"{path}, row {number}: it is neither a task nor a dialogue in a known layout.")
    return [partial(check_dialogue, row) for row in rows]


def _is_dialogue(row: dict[str, Any]) -> bool:
    try:
        if "structure" in row:
            names = {turn["name"] for turn in row["turns"]}
            linked = {name for link in row["structure"] if link["relation"] for name in link["source"] + link["target"]}
            texts = [turn[part] for turn in row["turns"] for part in ("user prompt", "assistant answer")]
            return linked <= names and all(isinstance(text, str) for text in texts)
        messages = row["messages"]
        stateful = "state" in messages[0]
        return all(
            message["role"] == ("user", "assistant")[index % 2]
            and isinstance(message["content"], str)
            and (index % 2 or not stateful or all("slot_values" in known for known in message["state"].values()))
            for index, message in enumerate(messages)
        )
    except (LookupError, TypeError, AttributeError):
        return False


async def _run_file(
    options: AnalystOptions, pipeline: Callable[[], Pipeline], checks: list[Check], step: Callable[[], None]
) -> FileResult:
    result, room = FileResult(), asyncio.Semaphore(options.concurrency)

    async def run_row(number: int, check: Check) -> list[tuple[str, bool]]:
        playbacks: list[Playback] = []

        def start(system: str) -> Playback:
            opening = [{"role": "system", "content": system}] if system else []
            playbacks.append(Playback(pipeline(), f"row-{number}", options.model, options.policy, opening))
            return playbacks[-1]

        async with room:
            try:
                cases = [case async for case in check(start)]
            except AnalystError as error:
                result.failures.append(f"row {number}: {error}")
                return []
            finally:
                step()
        readings = [reading for playback in playbacks for reading in await playback.readings()]
        result.rows += 1
        result.turns += len(readings)
        result.unread += sum(failed for _, failed in readings)
        result.tokens += sum(tokens for tokens, _ in readings)
        return cases

    rows = await asyncio.gather(*(run_row(number, check) for number, check in enumerate(checks, options.offset)))
    for measure in MEASURES:
        by_row = [[counts for name, counts in cases if name == measure] for cases in rows]
        if found := ratio(list(map(sum, by_row)), list(map(len, by_row)), sum(map(len, by_row))):
            result.measures[measure] = found
    return result

"""Measure the analyst and the gate alone, on tasks as for `givens eval` or on annotated dialogues.

python -m benchmarks.analyst FILE... --model MODEL --upstream URL
"""

import asyncio
from collections import defaultdict
from functools import partial
from pathlib import Path

import typer
from rich.console import Console

from benchmarks.analyst_checks import MEASURES, check_dialogue, check_task
from givens.evals.harness import Harness, open_harness, work
from givens.evals.measure import Measure
from givens.evals.report.tables import Cell, Report, Table, print_report
from givens.evals.rows import read_rows
from givens.evals.settings import system_prompt
from givens.evals.statistics import ratio
from givens.evals.tasks import load_tasks
from givens.settings import load_settings
from tests.support.playback import Playback, memory_pipeline

_SHARE = Measure("share", "Share")


async def measure(path: Path, rows: slice, harness: Harness, model: str) -> Table:
    def start(system: str) -> Playback:
        opening = [{"role": "system", "content": system}] if system else []
        return Playback(memory_pipeline(harness.analyst), "row", model, harness.settings.policy, opening)

    async def run(check) -> None:
        cases = [case async for case in check(start)]
        for name in dict(cases):
            counted[name].append([counts for other, counts in cases if other == name])

    counted = defaultdict(list)
    if "shards" in (found := read_rows(path))[0]:
        checks = [partial(check_task, task, system_prompt(task)) for task in load_tasks(path).tasks]
    else:
        checks = [partial(check_dialogue, row) for row in found]
    await work(path.name, [partial(run, check) for check in checks[rows]], 4, Console(stderr=True))
    shares = {name: ratio(list(map(sum, by)), list(map(len, by)), sum(map(len, by))) for name, by in counted.items()}
    return Table(
        path.name,
        [Cell("Share")],
        {MEASURES[name]: [_SHARE.cell(share)] for name, share in shares.items()},
    )


def main(
    files: list[Path],
    model: str | None = None,
    upstream: str | None = None,
    local: bool = False,
    offset: int = 0,
    limit: int | None = None,
    cache: Path = Path("eval-results/cache"),
) -> None:
    settings = load_settings(upstream=upstream, local=local or None)
    name, rows = model or settings.local_model, slice(offset, limit and offset + limit)

    async def run() -> list[Table]:
        async with open_harness(settings, cache, retries=4) as harness:
            return [await measure(path, rows, harness, name) for path in files]

    print_report(Report(name, [], asyncio.run(run())), Console())


if __name__ == "__main__":
    typer.run(main)

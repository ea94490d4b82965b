"""Calibrate the confidence above which a small analyst lets a problem restart without its replies.

It puts the question `alone` to a local model: for the later shards of tasks, which need no reply, and for the turns of
labelled chats that do need one. It takes the first third of the rows; report on the others. Answers are saved as they
come, so a run resumes.

    python benchmarks/calibrate_questions.py --tasks math.json sql.json --chats coding.jsonl --out odds.jsonl
"""

import argparse
import asyncio
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from givens.core.text.matching import clip
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE
from givens.llm.completions import Completions
from givens.llm.local import local_upstream
from givens.llm.relay import Relay
from givens.service.ports import Call
from givens.settings import load_settings

MANNERS = ("{}", "ok, {}", "Thanks. {}", "Please note that {}", "oh and {}", "{}, thanks!")
THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
Case = tuple[str, str, str]


def shards(file: Path) -> Iterator[Case]:
    for number, task in enumerate(json.loads(file.read_text())[::3]):
        first, *later = (shard["shard"] for shard in task["shards"])
        yield from ((file.stem, first, MANNERS[(number + at) % len(MANNERS)].format(s)) for at, s in enumerate(later))


def needing_a_reply(file: Path) -> Iterator[Case]:
    for line in file.read_text().splitlines()[::3]:
        turns = [message for message in json.loads(line)["messages"] if message["role"] == "user"]
        yield from ((f"{file.stem}, needs", turns[0]["content"], turn["content"]) for turn in turns if turn["needs"])


def saved_in(out: Path) -> dict[Case, float]:
    saved = map(json.loads, out.read_text().splitlines()) if out.exists() else ()
    return {(group, task, text): value for group, task, text, value in saved}


async def ask_all(url: str, model: str, cases: list[Case], out: Path) -> dict[Case, float]:
    odds = saved_in(out)
    relay = Relay(load_settings(upstream=url, upstream_timeout=600))
    ask = Questions(AnalystClient(Completions(relay), model), Call("calibration", model, None))
    try:
        for case in [case for case in cases if case not in odds]:
            answer = await ask.odds("alone", task=clip(case[1], SENTENCE), text=clip(case[2], 2 * SENTENCE))
            odds[case] = answer["detail"]
            with out.open("a") as file:
                print(json.dumps([*case, odds[case]]), file=file)
    finally:
        await relay.close()
    return odds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=Path, nargs="+", required=True)
    parser.add_argument("--chats", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--each", type=int, default=20, help="Turns from each file.")
    given = parser.parse_args()
    groups = [*map(list, map(shards, given.tasks)), *map(list, map(needing_a_reply, given.chats))]
    groups = [Random(0).sample(group, min(len(group), given.each)) for group in groups]
    with local_upstream(given.model) as url:
        odds = asyncio.run(ask_all(url, given.model, [case for group in groups for case in group], given.out))
    print(f"{'Taken for a detail, from':<26}", *(f"{threshold:>5}" for threshold in THRESHOLDS), "   of")
    for group in groups:
        counts = (sum(odds[case] >= threshold for case in group) for threshold in THRESHOLDS)
        print(f"{group[0][0]:<26}", *(f"{count:>5}" for count in counts), f"{len(group):>5}")


if __name__ == "__main__":
    main()

"""Estimate how many needed replies a small analyst loses over whole chats, at far less cost than a replay.

Only two of its questions can cost a reply: whether the opening is a problem, and whether a later turn only adds a
detail. So only these are asked, until the problem ends. A reply that was dropped once counts as lost for good, and a
problem that opens later in a chat is not looked for.

    python -m benchmarks.small_analyst URL MODEL CACHE coding.jsonl tutoring.jsonl
"""

import asyncio
import json
from pathlib import Path

import typer

from givens.core.text.matching import clip
from givens.core.text.segments import cut
from givens.evals.harness import open_harness
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.questions.analyst import NOT_ALONE, shape_of
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.sorting import SENTENCE
from givens.llm.completions import Completions
from givens.service.ports import Call
from givens.settings import load_settings

THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)


async def confidences(ask: Questions, turns: list[dict]) -> list[float]:
    """That each turn only adds a detail, for as long as the chat is a problem. It is 0 for the others."""
    opening = " ".join(segment.text for segment in cut(turns[0]["content"]) if not segment.fenced)
    found = [0.0]
    if any(turn["needs"] for turn in turns) and await shape_of(ask, opening) == "problem":
        for turn in turns[1:]:
            odds = await ask.odds("alone", task=clip(opening, SENTENCE), text=clip(turn["content"], 2 * SENTENCE))
            if odds["detail"] < NOT_ALONE:
                break
            found.append(odds["detail"])
    return found + [0.0] * (len(turns) - len(found))


def losses(turns: list[dict], sure: list[float], threshold: float) -> int:
    dropped, lost = 0, 0
    for replies, (turn, confidence) in enumerate(zip(turns, sure, strict=True)):
        dropped = replies if confidence >= threshold else dropped
        lost += any(needed <= dropped for needed in turn["needs"])
    return lost


def main(upstream: str, model: str, cache: Path, files: list[Path]) -> None:
    rows = (json.loads(line) for file in files for line in file.read_text().splitlines())
    chats = [[message for message in row["messages"] if message["role"] == "user"] for row in rows]

    async def ask_all() -> list[list[float]]:
        async with open_harness(load_settings(upstream=upstream, upstream_timeout=3600), cache, 4) as harness:
            ask = Questions(AnalystClient(Completions(harness.calls), model), Call("benchmark", model, None))
            return await asyncio.gather(*(confidences(ask, turns) for turns in chats))

    found, needing = asyncio.run(ask_all()), sum(bool(turn["needs"]) for turns in chats for turn in turns)
    for threshold in THRESHOLDS:
        lost = sum(losses(turns, sure, threshold) for turns, sure in zip(chats, found, strict=True))
        print(f"From {threshold}: {lost} of {needing} turns lose a reply that they need")


if __name__ == "__main__":
    typer.run(main)

"""How often the last turn of a task that arrived piece by piece restarts with none of the replies in its prompt.

The rows are those of `givens replay`, and each file is a group. The analyst's calls are cached, so a run resumes.

    python -m benchmarks.piecemeal URL MODEL CACHE math.jsonl math-reworded.jsonl
"""

import asyncio
from pathlib import Path

import typer

from givens.evals.harness import open_harness
from givens.evals.replay.loading import Selection, load_conversations
from givens.evals.replay.playing import play_back
from givens.evals.replay.replayed import Played
from givens.settings import load_settings


def is_clean(played: Played) -> bool:
    last = played.turns[-1]
    return last.record.decision.action == "restart" and all(said["role"] != "assistant" for said in last.sent)


def main(upstream: str, analyst: str, cache: Path, files: list[Path], concurrency: int = 100) -> None:
    async def play() -> list[list[Played]]:
        settings = load_settings(upstream=upstream, analyst_model=analyst, upstream_timeout=3600)
        limit = asyncio.Semaphore(concurrency)
        async with open_harness(settings, cache, 4) as harness:

            async def one(conversation):
                async with limit:
                    return await play_back(conversation, harness)

            groups = [load_conversations([file], Selection())[0] for file in files]
            return await asyncio.gather(*(asyncio.gather(*map(one, group)) for group in groups))

    for file, group in zip(files, asyncio.run(play()), strict=True):
        print(f"{file.stem}: {sum(map(is_clean, group))} of {len(group)}")
        for played in group:
            if not is_clean(played):
                decisions = [turn.record.decision for turn in played.turns]
                print(f"  {played.conversation.name}:", *(f"{d.action}/{d.reason}/{d.shape}" for d in decisions))


if __name__ == "__main__":
    typer.run(main)

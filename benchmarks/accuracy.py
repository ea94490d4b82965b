"""Compare a converted local model with a float32 forward pass of its original weights, on a few prompts."""

import argparse
import asyncio
from pathlib import Path

import numpy as np

from givens.llm.local.cache import converted_model, download
from givens.llm.local.engine import Engine
from givens.llm.local.job import Job
from givens.llm.local.request import Message
from givens.llm.local.text import Codec
from givens.settings import LOCAL_MODEL
from tests.support.original_model import Original, moved

PROMPTS = (
    "Write a Python function that reverses a string.",
    "Name a colour.",
    "A ticket costs $14. What do 3 tickets cost?",
)
REPLY_TOKENS = 16


async def complete(folder: Path, jobs: list[Job]) -> list[list[int]]:
    engine = Engine(folder, cache_gb=1)

    async def tokens(job: Job) -> list[int]:
        with engine.running(job):
            return [token async for token in job.tokens()]

    async with asyncio.TaskGroup() as tasks:
        stepping = tasks.create_task(engine.run())
        replies = await asyncio.gather(*map(tokens, jobs))
        stepping.cancel()
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=LOCAL_MODEL, help="default: %(default)s")
    model = parser.parse_args().model
    folder = converted_model(model)
    codec = Codec(folder)
    prompts = [codec.encode([Message(role="user", content=prompt)]) for prompt in PROMPTS]
    ranked = [Job(ids, max_tokens=1, rank=20) for ids in prompts]
    replies = asyncio.run(complete(folder, [*(Job(ids, max_tokens=REPLY_TOKENS) for ids in prompts), *ranked]))

    original = Original(download(model))
    for prompt, job, reply in zip(PROMPTS, ranked, replies[: len(PROMPTS)], strict=True):
        expected = original.probabilities(job.prompt + reply[:-1], last=len(reply))
        same = np.count_nonzero(expected.argmax(-1) == reply)
        print(f"{prompt} {''.join(map(codec.spell, reply))!r}")
        print(f"  Total variation on the first token: {moved(job.ranking, expected[0]):.3f}")
        print(f"  Tokens that are the original's first choice: {same} of {len(reply)}", flush=True)


if __name__ == "__main__":
    main()

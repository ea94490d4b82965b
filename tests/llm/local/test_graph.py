"""The converted model against a plain float32 forward pass of the original weights.

Each way of multiplying is tested, whichever of them this CPU is served with.
"""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import pytest
from openai import OpenAI

pytest.importorskip("gguf")

import numpy as np

from givens.llm.local.architecture import Architecture
from givens.llm.local.cache import download
from givens.llm.local.convert import convert
from givens.llm.local.engine import CPU_SETTINGS, Engine
from givens.llm.local.job import Job
from givens.llm.local.products import Method, constant
from tests.support.local_model import SMALL_MODEL
from tests.support.original_model import Original, moved

FILLER = " ".join(f"On day {day} the ferry left on time." for day in range(25))
PROMPTS = {
    "code": "Write a Python function that reverses a string.",
    "no clear favourite": "Name a colour.",
    "longer than one step": f"The captain is called Ingrid. {FILLER} What is the captain called?",
}
# Rounding moves up to 0.11 of the probability to other tokens. Unrelated distributions are nearly 1 apart.
MOST_MOVED = 0.25


def encode(original: Original, prompt: str) -> list[int]:
    turns = f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{prompt}<|im_end|>\n"
    return original.tokenizer.encode(f"{turns}<|im_start|>assistant\n").ids


def messages(prompt: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]


async def complete(original: Original, method: Method, scratch: Path, jobs: list[Job]) -> list[list[int]]:
    """Converts the model afresh and runs the jobs together."""

    async def tokens(job: Job) -> list[int]:
        with engine.running(job):
            return [token async for token in job.tokens()]

    with TemporaryDirectory(dir=scratch) as folder:  # pytest would keep up to half a gigabyte.
        convert(original.checkpoint, Architecture.model_validate(original.config), Path(folder), method)
        engine = Engine(Path(folder), cache_gb=1)
        async with asyncio.TaskGroup() as tasks:
            stepping = tasks.create_task(engine.run())
            replies = await asyncio.gather(*map(tokens, jobs))
            stepping.cancel()
    return replies


@pytest.fixture(scope="module")
def original() -> Original:
    return Original(download(SMALL_MODEL))


@pytest.mark.parametrize("method", get_args(Method))
async def test_without_rounding_the_graph_is_the_original(
    toy_smollm3: Path, method: Method, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    original = Original(toy_smollm3)
    for name in ("graph.quantised", "products.quantised", "products._rounded_kernel"):
        monkeypatch.setattr(f"givens.llm.local.{name}", constant)
    monkeypatch.setattr("givens.llm.local.products._rounded_image", lambda image: image)
    monkeypatch.setitem(CPU_SETTINGS, "KV_CACHE_PRECISION", "f32")
    job = Job(encode(original, PROMPTS["code"]), max_tokens=1, rank=20)
    await complete(original, method, tmp_path, [job])

    [expected] = original.probabilities(job.prompt, last=1)
    likeliest = {token: np.log(expected[token]) for token in np.argsort(-expected)[:20]}
    assert dict(job.ranking) == pytest.approx(likeliest, abs=0.002)


@pytest.mark.real_model
@pytest.mark.parametrize("method", get_args(Method))
async def test_at_8_bits_prompts_run_together_stay_close_to_the_original(
    original: Original, method: Method, tmp_path: Path
) -> None:
    prompts = [encode(original, prompt) for prompt in PROMPTS.values()]
    ranked = [Job(ids, max_tokens=1, rank=20) for ids in prompts]
    replies = await complete(original, method, tmp_path, [*(Job(ids, max_tokens=16) for ids in prompts), *ranked])

    for name, job, generated in zip(PROMPTS, ranked, replies[: len(prompts)], strict=True):
        expected = original.probabilities(job.prompt + generated[:-1], last=len(generated))
        assert moved(job.ranking, expected[0]) < MOST_MOVED, name
        # Rounding may decide a near tie the other way.
        assert min(expected[np.arange(len(generated)), generated] / expected.max(-1)) > 0.25, name


@pytest.mark.real_model
def test_the_server_reports_the_probabilities_of_the_original(client: OpenAI, original: Original) -> None:
    prompt = PROMPTS["longer than one step"]
    reply = client.chat.completions.create(
        model=SMALL_MODEL, messages=messages(prompt), max_tokens=1, logprobs=True, top_logprobs=20
    )
    ids = encode(original, prompt)
    assert reply.usage.prompt_tokens == len(ids)

    entries = reply.choices[0].logprobs.content[0].top_logprobs
    ranking = [(original.tokenizer.encode(entry.token).ids[0], entry.logprob) for entry in entries]
    assert moved(ranking, original.probabilities(ids, last=1)[0]) < MOST_MOVED

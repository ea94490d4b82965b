"""The converted model against a plain float32 forward pass of the original weights.

Each way of multiplying is tested, whichever of them this CPU is served with.
"""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import pytest
from openai import OpenAI

pytest.importorskip("gguf")

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

from givens.llm.local.architecture import Architecture
from givens.llm.local.convert import convert
from givens.llm.local.engine import CPU_SETTINGS, Engine
from givens.llm.local.job import Job
from givens.llm.local.products import Method
from givens.llm.local.runtime import ops
from tests.support.local_model import SMALL_MODEL

pytestmark = pytest.mark.real_model

FILLER = " ".join(f"On day {day} the ferry left on time." for day in range(25))
PROMPTS = {
    "code": "Write a Python function that reverses a string.",
    "no clear favourite": "Name a colour.",
    "longer than one step": f"The captain is called Ingrid. {FILLER} What is the captain called?",
}
# Rounding moves up to 0.11 of the probability to other tokens. Unrelated distributions are nearly 1 apart.
MOST_MOVED = 0.25


class Original:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(SMALL_MODEL, "tokenizer.json"))
        self.config = json.loads(Path(hf_hub_download(SMALL_MODEL, "config.json")).read_bytes())
        with safe_open(hf_hub_download(SMALL_MODEL, "model.safetensors"), "numpy") as tensors:
            names = tensors.keys()
            self._weights = {name: tensors.get_tensor(name).astype(np.float32) for name in names}

    def encode(self, prompt: str) -> list[int]:
        turns = f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{prompt}<|im_end|>\n"
        return self.tokenizer.encode(f"{turns}<|im_start|>assistant\n").ids

    def probabilities(self, ids: list[int], last: int) -> np.ndarray:
        """The next token's distribution after each of the `last` tokens."""
        hidden = self._weight("embed_tokens")[ids]
        for index in range(self.config["num_hidden_layers"]):
            layer = f"layers.{index}"
            hidden += self._attend(self._norm(hidden, f"{layer}.input_layernorm"), f"{layer}.self_attn")
            x = self._norm(hidden, f"{layer}.post_attention_layernorm")
            gate, up = (x @ self._weight(f"{layer}.mlp.{name}_proj").T for name in ("gate", "up"))
            hidden += (gate * (1 + np.tanh(gate / 2)) / 2 * up) @ self._weight(f"{layer}.mlp.down_proj").T
        return softmax(self._norm(hidden[-last:], "norm") @ self._weight("embed_tokens").T)

    def _weight(self, name: str) -> np.ndarray:
        return self._weights[f"model.{name}.weight"]

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + self.config["rms_norm_eps"]) * self._weight(name)

    def _attend(self, x: np.ndarray, name: str) -> np.ndarray:
        length, heads = len(x), self.config["num_attention_heads"]
        size = x.shape[1] // heads
        split = ((x @ self._weight(f"{name}.{part}_proj").T).reshape(length, -1, size).swapaxes(0, 1) for part in "qkv")
        query, key, value = (part.repeat(heads // len(part), axis=0) for part in split)
        scores = self._place(query) @ self._place(key).swapaxes(1, 2) / size**0.5
        attended = softmax(np.where(np.tri(length, dtype=bool), scores, -np.inf)) @ value
        return attended.swapaxes(0, 1).reshape(length, -1) @ self._weight(f"{name}.o_proj").T

    def _place(self, x: np.ndarray) -> np.ndarray:
        """Rotary positions, with a head's two halves as the real and imaginary parts."""
        length, half = x.shape[1], x.shape[2] // 2
        angles = np.outer(np.arange(length), self.config["rope_theta"] ** (-np.arange(half) / half))
        turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles).astype(np.complex64)
        return np.concatenate([turned.real, turned.imag], -1)


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def messages(prompt: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]


def moved(ranking: list[tuple[int, float]], expected: np.ndarray) -> float:
    """The total variation distance, with all unranked tokens counted as one."""
    errors = np.array([np.exp(logprob) - expected[token] for token, logprob in ranking])
    return (np.abs(errors).sum() + abs(errors.sum())) / 2


async def complete(original: Original, method: Method, scratch: Path, jobs: list[Job]) -> list[list[int]]:
    """Converts the model afresh and runs the jobs together."""
    checkpoint = Path(hf_hub_download(SMALL_MODEL, "model.safetensors")).parent
    hf_hub_download(SMALL_MODEL, "tokenizer_config.json")

    async def tokens(job: Job) -> list[int]:
        with engine.running(job):
            return [token async for token in job.tokens()]

    with TemporaryDirectory(dir=scratch) as folder:  # pytest would keep up to half a gigabyte.
        convert(checkpoint, Architecture.model_validate(original.config), Path(folder), method)
        engine = Engine(Path(folder), cache_gb=1)
        async with asyncio.TaskGroup() as tasks:
            stepping = tasks.create_task(engine.run())
            replies = await asyncio.gather(*map(tokens, jobs))
            stepping.cancel()
    return replies


@pytest.fixture(scope="module")
def original() -> Original:
    return Original()


@pytest.mark.parametrize("method", get_args(Method))
async def test_without_rounding_the_graph_is_the_original(
    original: Original, method: Method, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("graph.quantised", "products.quantised", "products._rounded_kernel"):
        monkeypatch.setattr(f"givens.llm.local.{name}", ops.constant)
    monkeypatch.setattr("givens.llm.local.products._rounded_image", lambda image: image)
    monkeypatch.setitem(CPU_SETTINGS, "KV_CACHE_PRECISION", "f32")
    job = Job(original.encode(PROMPTS["code"]), max_tokens=1, rank=20)
    await complete(original, method, tmp_path, [job])

    [expected] = original.probabilities(job.prompt, last=1)
    likeliest = {token: np.log(expected[token]) for token in np.argsort(-expected)[:20]}
    assert dict(job.ranking) == pytest.approx(likeliest, abs=0.002)


@pytest.mark.parametrize("method", get_args(Method))
async def test_at_8_bits_prompts_run_together_stay_close_to_the_original(
    original: Original, method: Method, tmp_path: Path
) -> None:
    prompts = [original.encode(prompt) for prompt in PROMPTS.values()]
    ranked = [Job(ids, max_tokens=1, rank=20) for ids in prompts]
    replies = await complete(original, method, tmp_path, [*(Job(ids, max_tokens=16) for ids in prompts), *ranked])

    for name, job, generated in zip(PROMPTS, ranked, replies[: len(prompts)], strict=True):
        expected = original.probabilities(job.prompt + generated[:-1], last=len(generated))
        assert moved(job.ranking, expected[0]) < MOST_MOVED, name
        # Rounding may decide a near tie the other way.
        assert min(expected[np.arange(len(generated)), generated] / expected.max(-1)) > 0.25, name


def test_the_server_reports_the_probabilities_of_the_original(client: OpenAI, original: Original) -> None:
    prompt = PROMPTS["longer than one step"]
    reply = client.chat.completions.create(
        model=SMALL_MODEL, messages=messages(prompt), max_tokens=1, logprobs=True, top_logprobs=20
    )
    ids = original.encode(prompt)
    assert reply.usage.prompt_tokens == len(ids)

    entries = reply.choices[0].logprobs.content[0].top_logprobs
    ranking = [(original.tokenizer.encode(entry.token).ids[0], entry.logprob) for entry in entries]
    assert moved(ranking, original.probabilities(ids, last=1)[0]) < MOST_MOVED

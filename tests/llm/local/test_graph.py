"""The converted model against a plain float32 forward pass of the original weights."""

import asyncio
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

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
from givens.llm.local.runtime import ops
from tests.support.local_model import SMALL_MODEL

pytestmark = pytest.mark.real_model

FILLER = " ".join(f"On day {day} the ferry left on time." for day in range(25))
PROMPTS = {
    "code": "Write a Python function that reverses a string.",
    "longer than one step": f"The captain is called Ingrid. {FILLER} What is the captain called?",
}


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


async def complete(engine: Engine, job: Job) -> None:
    async with asyncio.TaskGroup() as tasks:
        stepping = tasks.create_task(engine.run())
        with engine.running(job):
            await anext(job.tokens())
        stepping.cancel()


@pytest.fixture(scope="module")
def original() -> Original:
    return Original()


def test_without_rounding_the_graph_is_the_original(
    original: Original, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("givens.llm.local.graph.quantised", ops.constant)
    monkeypatch.setattr("givens.llm.local.products.quantised", ops.constant)
    monkeypatch.setitem(CPU_SETTINGS, "KV_CACHE_PRECISION", "f32")
    checkpoint = Path(hf_hub_download(SMALL_MODEL, "model.safetensors")).parent
    hf_hub_download(SMALL_MODEL, "tokenizer_config.json")
    with TemporaryDirectory(dir=tmp_path) as folder:  # pytest would keep the half gigabyte.
        convert(checkpoint, Architecture.model_validate(original.config), Path(folder), "compressed")
        job = Job(original.encode(PROMPTS["code"]), max_tokens=1, rank=20)
        asyncio.run(complete(Engine(Path(folder), cache_gb=1), job))

    [expected] = original.probabilities(job.prompt, last=1)
    likeliest = {token: np.log(expected[token]) for token in np.argsort(-expected)[:20]}
    assert dict(job.ranking) == pytest.approx(likeliest, abs=0.002)


@pytest.mark.parametrize("prompt", PROMPTS.values(), ids=PROMPTS)
def test_the_served_model_stays_close_to_the_original(client: OpenAI, original: Original, prompt: str) -> None:
    ask = partial(client.chat.completions.create, model=SMALL_MODEL, messages=messages(prompt))
    ranked, reply = ask(max_tokens=1, logprobs=True, top_logprobs=20), ask(max_tokens=16)
    ids, generated = original.encode(prompt), original.tokenizer.encode(reply.choices[0].message.content).ids
    expected = original.probabilities(ids + generated[:-1], last=len(generated))
    assert reply.usage.prompt_tokens == len(ids)

    served = {entry.token: entry.logprob for entry in ranked.choices[0].logprobs.content[0].top_logprobs}
    likeliest = {original.tokenizer.decode([t]): np.log(expected[0, t]) for t in np.argsort(-expected[0])[:3]}
    assert {token: served[token] for token in likeliest} == pytest.approx(likeliest, abs=0.5)
    # Rounding may decide a near tie the other way.
    assert min(expected[np.arange(len(generated)), generated] / expected.max(-1)) > 0.4

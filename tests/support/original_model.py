"""A plain float32 forward pass of a checkpoint's original weights, which shares no code with the converter."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer


class Original:
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
        self.config = json.loads((checkpoint / "config.json").read_bytes())
        self._files = {}
        for path in checkpoint.glob("*.safetensors"):
            with safe_open(path, "numpy") as tensors:
                self._files |= dict.fromkeys(tensors.keys(), path)

    def probabilities(self, ids: list[int], last: int) -> np.ndarray:
        """The next token's distribution after each of the `last` tokens."""
        hidden = self._weight("embed_tokens")[ids]
        for index in range(self.config["num_hidden_layers"]):
            layer = f"layers.{index}"
            # Not by `no_rope_layers`, so that a misreading of that list cannot be shared with the graph.
            placed = self.config["model_type"] != "smollm3" or (index + 1) % self.config["no_rope_layer_interval"] > 0
            hidden += self._attend(self._norm(hidden, f"{layer}.input_layernorm"), f"{layer}.self_attn", placed)
            x = self._norm(hidden, f"{layer}.post_attention_layernorm")
            gate, up = (x @ self._weight(f"{layer}.mlp.{name}_proj").T for name in ("gate", "up"))
            hidden += (gate * (1 + np.tanh(gate / 2)) / 2 * up) @ self._weight(f"{layer}.mlp.down_proj").T
        return softmax(self._norm(hidden[-last:], "norm") @ self._weight("embed_tokens").T)

    def _weight(self, name: str) -> np.ndarray:
        key = f"model.{name}.weight"
        with safe_open(self._files[key], "numpy") as tensors:
            return tensors.get_tensor(key).astype(np.float32)

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + self.config["rms_norm_eps"]) * self._weight(name)

    def _attend(self, x: np.ndarray, name: str, placed: bool) -> np.ndarray:
        length, heads = len(x), self.config["num_attention_heads"]
        size = x.shape[1] // heads
        split = ((x @ self._weight(f"{name}.{part}_proj").T).reshape(length, -1, size).swapaxes(0, 1) for part in "qkv")
        query, key, value = (part.repeat(heads // len(part), axis=0) for part in split)
        if placed:
            query, key = self._place(query), self._place(key)
        scores = query @ key.swapaxes(1, 2) / size**0.5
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


def moved(ranking: list[tuple[int, float]], expected: np.ndarray) -> float:
    """The total variation distance, with all unranked tokens counted as one."""
    errors = np.array([np.exp(logprob) - expected[token] for token, logprob in ranking])
    return (np.abs(errors).sum() + abs(errors.sum())) / 2

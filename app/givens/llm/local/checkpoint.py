"""The files of a Hugging Face checkpoint, and its tensors, read one at a time."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from givens.llm.local.products import row_blocks

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
TEMPLATE_FILE = "chat_template.jinja"
WEIGHTS_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"


def shards(index: Path) -> dict[str, str]:
    """The name of each tensor's file."""
    return dict(json.loads(index.read_bytes())["weight_map"])


class Tensors:
    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint = checkpoint
        self._files = {} if (checkpoint / WEIGHTS_FILE).exists() else shards(checkpoint / INDEX_FILE)

    def read(self, name: str) -> NDArray[np.float32]:
        # Opened anew each time, because what was read from a mapped file stays in memory until it is closed.
        with safe_open(self._checkpoint / self._files.get(name, WEIGHTS_FILE), "numpy") as file:
            stored = file.get_slice(name)
            tensor = np.empty(stored.get_shape(), np.float32)
            for rows in row_blocks(len(tensor)):
                tensor[rows] = stored[rows]
        return tensor

"""Turn a Hugging Face checkpoint into a folder that the engine can load."""

import json
import shutil
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from givens.llm.local.architecture import Architecture
from givens.llm.local.graph import build_graph
from givens.llm.local.products import Method
from givens.llm.local.runtime import ov

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILE = "vocabulary.gguf"


def convert(checkpoint: Path, architecture: Architecture, target: Path, method: Method) -> None:
    for name in DESCRIPTION_FILES:
        shutil.copyfile(checkpoint / name, target / name)
    _write_vocabulary(checkpoint, architecture, target / VOCABULARY_FILE)
    with safe_open(checkpoint / WEIGHTS_FILE, "numpy") as tensors:

        def weights(name: str) -> NDArray[np.float32]:
            return np.asarray(tensors.get_tensor(name), dtype=np.float32)

        ov.save_model(build_graph(architecture, weights, method), target / "openvino_model.xml", compress_to_fp16=False)


def _write_vocabulary(checkpoint: Path, architecture: Architecture, target: Path) -> None:
    """Constrained output needs the engine to know each token's text, and GGUF is the simplest format it reads."""
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]

    out = gguf.GGUFWriter(target, "llama")
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    out.add_token_merges(merges)
    out.add_bos_token_id(architecture.bos_token_id)
    out.add_eos_token_id(architecture.eos_token_id)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()

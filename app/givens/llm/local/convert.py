"""Turn a Hugging Face checkpoint into a folder that the engine can load."""

import json
import shutil
from pathlib import Path

import gguf

from givens.llm.local.architecture import Architecture
from givens.llm.local.checkpoint import DESCRIPTION_FILES, TEMPLATE_FILE, Tensors
from givens.llm.local.graph import build_graph
from givens.llm.local.products import Method
from givens.llm.local.runtime import ov

VOCABULARY_FILE = "vocabulary.gguf"


def convert(checkpoint: Path, architecture: Architecture, target: Path, method: Method) -> None:
    """Only one tensor at a time is held in floats. The rest of the memory goes to the 8-bit result."""
    for name in (*DESCRIPTION_FILES, TEMPLATE_FILE):
        if (checkpoint / name).exists():
            shutil.copyfile(checkpoint / name, target / name)
    _write_vocabulary(checkpoint, architecture, target / VOCABULARY_FILE)
    graph = build_graph(architecture, Tensors(checkpoint).read, method)
    ov.save_model(graph, target / "openvino_model.xml", compress_to_fp16=False)


def _write_vocabulary(checkpoint: Path, architecture: Architecture, target: Path) -> None:
    """Constrained output needs the engine to know each token's text, and GGUF is the simplest format it reads."""
    out = gguf.GGUFWriter(target, "llama")
    add_vocabulary(out, checkpoint, architecture.bos_token_id, architecture.eos_token_id)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def add_vocabulary(out: gguf.GGUFWriter, checkpoint: Path, bos_token_id: int, eos_token_id: int) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in added if token["special"]}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]

    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    out.add_token_merges(merges)
    out.add_bos_token_id(bos_token_id)
    out.add_eos_token_id(eos_token_id)

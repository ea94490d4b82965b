"""The smallest test model, as the GGUF file that llama.cpp loads."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from givens.llm.local.convert import add_vocabulary
from tests.programs.installing import CACHE
from tests.support.local_model import SMALL_MODEL

_KEYS = gguf.Keys
_SIZES = {
    _KEYS.LLM.CONTEXT_LENGTH: "max_position_embeddings",
    _KEYS.LLM.EMBEDDING_LENGTH: "hidden_size",
    _KEYS.LLM.BLOCK_COUNT: "num_hidden_layers",
    _KEYS.LLM.FEED_FORWARD_LENGTH: "intermediate_size",
    _KEYS.Attention.HEAD_COUNT: "num_attention_heads",
    _KEYS.Attention.HEAD_COUNT_KV: "num_key_value_heads",
}
_CONSTANTS = {_KEYS.Attention.LAYERNORM_RMS_EPS: "rms_norm_eps", _KEYS.Rope.FREQ_BASE: "rope_theta"}


def gguf_model():
    target = CACHE / f"{Path(SMALL_MODEL).name}.gguf"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        checkpoint = snapshot_download(SMALL_MODEL, allow_patterns=["config.json", "tokenizer*", "model.safetensors"])
        _convert(Path(checkpoint), unfinished := target.with_suffix(".part"))
        unfinished.rename(target)
    return target


def _convert(checkpoint, target):
    config, writer = json.loads((checkpoint / "config.json").read_bytes()), gguf.GGUFWriter(target, "llama")
    for keys, add in ((_SIZES, writer.add_uint32), (_CONSTANTS, writer.add_float32)):
        for key, field in keys.items():
            add(key.format(arch="llama"), config[field])
    add_vocabulary(writer, checkpoint, config["bos_token_id"], config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((checkpoint / "tokenizer_config.json").read_bytes())["chat_template"])

    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    # llama.cpp rotates neighbouring rows of a head together, where the checkpoint pairs its two halves.
    paired = np.arange(head).reshape(2, -1).T.ravel()
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        layer = name.removesuffix(".weight")
        if layer.endswith(("q_proj", "k_proj")):
            tensor = tensor[np.concatenate([start + paired for start in range(0, len(tensor), head)])]
        # conda-forge's build uses no processor instructions for 16-bit numbers, and is slow with them.
        writer.add_tensor(f"{renamed[layer]}.weight", tensor.astype("float32"))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()

import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import pytest
from openai import OpenAI

TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }} {{ message.content }}<|im_end|>{% endfor %}"
    "<|im_start|>assistant"
)
# With the habits of SmolLM3's: it needs the date and the generation tag, and reads only a leading system message.
TOOL_TEMPLATE = (
    "<|im_start|>{{ strftime_now('%Y') | length }}{{ ' think' if enable_thinking is not false }}"
    "{{ ' ' + messages[0].content if messages[0].role == 'system' }}"
    "{% for tool in tools %} <tool_call> takes {{ tool }}{% endfor %}<|im_end|>"
    "{% for message in messages if message.role != 'system' %}<|im_start|>{{ message.role }} "
    "{% generation %}{{ message.content }}{% endgeneration %}<|im_end|>{% endfor %}<|im_start|>assistant"
)


@pytest.fixture
def client(small_model_url: str) -> Iterator[OpenAI]:
    with OpenAI(base_url=small_model_url, api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture(scope="session")
def toy_checkpoint(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A one-layer model with a token for each byte. Its layer does almost nothing, so it repeats a token for ever."""
    if find_spec("openvino_genai") is None:
        pytest.skip("needs the `local` extra")
    import numpy as np
    from safetensors.numpy import save_file
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("toy")
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), "zz"]
    tokenizer = Tokenizer(models.BPE({token: id_ for id_, token in enumerate(tokens)}, [("z", "z")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))

    size, random = 128, np.random.default_rng(0)
    weights = {"embed_tokens": random.normal(size=(len(tokens), size))}
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        weights[name] = np.ones(size)
    for name in ("self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"):
        weights[f"layers.0.{name}_proj"] = random.normal(scale=0.001, size=(size, size))
    save_file({f"model.{n}.weight": w.astype(np.float32) for n, w in weights.items()}, folder / "model.safetensors")

    config = {
        "model_type": "llama",
        "tie_word_embeddings": True,
        "vocab_size": len(tokens),
        "hidden_size": size,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "max_position_embeddings": 50_000,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def toy_smollm3(toy_checkpoint: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Random weights in SmolLM3's form: bfloat16 shards, shared heads, a layer without positions, a template file."""
    import numpy as np
    from ml_dtypes import bfloat16
    from safetensors.numpy import save_file
    from tokenizers import Tokenizer

    folder = tmp_path_factory.mktemp("toy3")
    tokenizer = Tokenizer.from_file(str(toy_checkpoint / "tokenizer.json"))
    tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text("{}")
    (folder / "chat_template.jinja").write_text(TOOL_TEMPLATE)

    config = json.loads((toy_checkpoint / "config.json").read_bytes()) | {
        "model_type": "smollm3",
        "vocab_size": tokenizer.get_vocab_size(),
        "num_hidden_layers": 4,
        "num_key_value_heads": 1,
        "no_rope_layer_interval": 4,
        "no_rope_layers": [1, 1, 1, 0],
        "max_position_embeddings": 2000,
    }
    (folder / "config.json").write_text(json.dumps(config))

    # The feed-forward block has more rows than are converted at a time.
    size, shared, wide = 128, 64, 1280
    layer = {
        "input_layernorm": (size,),
        "post_attention_layernorm": (size,),
        **{f"self_attn.{name}_proj": (size if name in "qo" else shared, size) for name in "qkvo"},
        **{f"mlp.{name}_proj": (wide, size) for name in ("gate", "up")},
        "mlp.down_proj": (size, wide),
    }
    shapes = {"embed_tokens": (config["vocab_size"], size), "norm": (size,)}
    shapes |= {f"layers.{index}.{name}": shape for index in range(4) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": random.normal("norm" in name, shape[-1] ** -0.5, shape).astype(bfloat16)
        for name, shape in shapes.items()
    }
    files = {name: f"model-{index % 2 + 1}.safetensors" for index, name in enumerate(weights)}
    for file in set(files.values()):
        save_file({name: tensor for name, tensor in weights.items() if files[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder

"""Which models can be run, judged from a model's `config.json`."""

from typing import Literal

from pydantic import BaseModel


class Architecture(BaseModel):
    """A plain Llama decoder, as SmolLM2 is. The literals rule out variants that `graph.py` would get silently wrong."""

    model_type: Literal["llama"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_scaling: None = None
    tie_word_embeddings: Literal[True]

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    bos_token_id: int
    eos_token_id: int

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

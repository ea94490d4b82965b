"""Which models can be run, judged from a model's `config.json`."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator


class Architecture(BaseModel):
    """A Llama decoder, as SmolLM2 and SmolLM3 are. The literals rule out what `graph.py` would get silently wrong."""

    model_type: Literal["llama", "smollm3"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_scaling: None = None
    use_sliding_window: Literal[False] = False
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
    no_rope_layers: list[bool] | None = None
    """Despite its name, true for each layer that has rotary positions. SmolLM3 leaves them out of every fourth."""

    @model_validator(mode="after")
    def _knows_every_layer(self) -> Self:
        if self.model_type == "smollm3" and len(self.no_rope_layers or ()) < self.num_hidden_layers:
            raise ValueError("no_rope_layers must have an entry for each layer")
        return self

    def has_positions(self, layer: int) -> bool:
        return self.no_rope_layers is None or self.no_rope_layers[layer]

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

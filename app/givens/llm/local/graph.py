"""A Llama decoder as an OpenVINO graph with 8-bit weights.

OpenVINO's own exporter needs torch, and its GGUF reader keeps a scale for every 32 weights. Building the graph here
needs only numpy and allows one scale per row.

The engine also rounds activations to 8 bits, and a few huge channels in the hidden state would use up that range. So
the hidden state is kept in a rotated basis that spreads them over all channels. An RMS norm without its gain commutes
with a rotation, so the gains and the rotation are folded into the weights: the function and its cost stay the same.

The shape of the attention block is not free: the batching pipeline finds it by pattern (state, gather by beam, concat,
attention) and replaces it, mask included, with paged attention.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from givens.llm.local.architecture import Architecture
from givens.llm.local.products import Matrix, Method, Node, constant, product, quantised, random_rotation
from givens.llm.local.runtime import Variable, VariableInfo, ops, ov

Weights: TypeAlias = Callable[[str], Matrix]
Reader: TypeAlias = Callable[[str], Node]


def build_graph(architecture: Architecture, weights: Weights, method: Method) -> Any:
    """`weights` returns a tensor by its name in the Hugging Face checkpoint, as a new array that may be overwritten."""
    return _Decoder(architecture, weights, method).build()


class _Decoder:
    def __init__(self, architecture: Architecture, weights: Weights, method: Method) -> None:
        self._method = method
        self._arch = architecture
        self._weights = weights
        self._input_ids = _input("input_ids", [-1, -1], np.int64)
        self._attention_mask = _input("attention_mask", [-1, -1], np.int64)
        self._position_ids = _input("position_ids", [-1, -1], np.int64)
        self._beam_idx = _input("beam_idx", [-1], np.int32)
        self._cos, self._sin = self._rotary_angles()
        self._state_writes: list[Node] = []
        self._change_basis = random_rotation(architecture.num_attention_heads, architecture.head_size)

    def build(self) -> Any:
        embeddings = quantised(self._change_basis(self._weights("model.embed_tokens.weight")))
        hidden = ops.gather(embeddings, self._input_ids, 0)
        for index in range(self._arch.num_hidden_layers):
            layer = f"model.layers.{index}"
            read = self._reader(hidden, f"{layer}.input_layernorm")
            hidden += self._attention(read, f"{layer}.self_attn", positions=self._arch.has_positions(index))
            hidden += self._feed_forward(self._reader(hidden, f"{layer}.post_attention_layernorm"), f"{layer}.mlp")
        # The pipeline looks for a last matrix product, to compute the logits of each sequence's last token alone.
        logits = self._reader(hidden, "model.norm", "compressed")("model.embed_tokens")
        logits.output(0).set_names({"logits"})
        inputs = [self._input_ids, self._attention_mask, self._position_ids, self._beam_idx]
        return ov.Model([ops.result(logits)], self._state_writes, inputs)

    def _reader(self, hidden: Node, norm: str, method: Method | None = None) -> Reader:
        """Normalises the hidden state once, for each of the projections that read it."""
        mean_square = ops.reduce_mean(ops.power(hidden, np.float32(2)), [-1], keep_dims=True)
        inverse = ops.power(ops.sqrt(ops.add(mean_square, np.float32(self._arch.rms_norm_eps))), np.float32(-1))
        normalised, gain = hidden * inverse, self._weights(f"{norm}.weight")

        def read(name: str) -> Node:
            weight = self._weights(f"{name}.weight")
            weight *= gain
            return product(method or self._method, normalised, self._change_basis(weight), rotated=True)

        return read

    def _write(self, x: Node, name: str) -> Node:
        """A projection back into the hidden state."""
        weight = np.ascontiguousarray(self._change_basis(self._weights(f"{name}.weight").T).T)
        return product(self._method, x, weight, rotated=False)

    def _feed_forward(self, read: Reader, name: str) -> Node:
        gate = read(f"{name}.gate_proj")
        return self._write(gate * ops.sigmoid(gate) * read(f"{name}.up_proj"), f"{name}.down_proj")

    def _attention(self, read: Reader, name: str, *, positions: bool) -> Node:
        heads, shared_heads = self._arch.num_attention_heads, self._arch.num_key_value_heads
        query = self._split_heads(read(f"{name}.q_proj"), heads)
        key = self._split_heads(read(f"{name}.k_proj"), shared_heads)
        if positions:
            query, key = self._rotate(query), self._rotate(key)
        value = self._split_heads(read(f"{name}.v_proj"), shared_heads)
        key = self._repeat_heads(self._with_past(key, f"{name}.key"))
        value = self._repeat_heads(self._with_past(value, f"{name}.value"))
        mask = ops.unsqueeze(ops.convert(self._attention_mask, np.float32), [1, 2])
        attended = ops.scaled_dot_product_attention(query, key, value, mask)
        merged = ops.reshape(ops.transpose(attended, [0, 2, 1, 3]), [0, 0, self._arch.hidden_size], special_zero=True)
        return self._write(merged, f"{name}.o_proj")

    def _split_heads(self, x: Node, heads: int) -> Node:
        return ops.transpose(ops.reshape(x, [0, 0, heads, self._arch.head_size], special_zero=True), [0, 2, 1, 3])

    def _repeat_heads(self, x: Node) -> Node:
        heads = self._arch.num_attention_heads
        copies = heads // self._arch.num_key_value_heads
        if copies == 1:
            return x
        repeated = ops.broadcast(ops.unsqueeze(x, 2), [1, 1, copies, 1, 1], broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, [0, heads, -1, self._arch.head_size], special_zero=True)

    def _with_past(self, x: Node, name: str) -> Node:
        heads, size = self._arch.num_key_value_heads, self._arch.head_size
        info = VariableInfo()
        info.variable_id, info.data_type, info.data_shape = name, ov.Type.f32, ov.PartialShape([-1, heads, -1, size])
        state = Variable(info)
        batch = ops.gather(ops.shape_of(self._input_ids), [0], 0)
        empty = ops.broadcast(np.float32(0), ops.concat([batch, np.array([heads, 0, size], np.int64)], 0))
        joined = ops.concat([ops.gather(ops.read_value(empty, state), self._beam_idx, 0), x], -2)
        self._state_writes.append(ops.assign(joined, state))
        return joined

    def _rotary_angles(self) -> tuple[Node, Node]:
        """Looked up, not computed: at bfloat16 a position in the thousands is off by whole turns."""
        size = self._arch.head_size
        frequencies = self._arch.rope_theta ** (-np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(self._arch.max_position_embeddings), np.tile(frequencies, 2))
        cos, sin = (
            ops.unsqueeze(ops.gather(constant(table.astype(np.float32)), self._position_ids, 0), 1)
            for table in (np.cos(angles), np.sin(angles))
        )
        return cos, sin

    def _rotate(self, x: Node) -> Node:
        half = self._arch.head_size // 2
        first = ops.slice(x, [0], [half], [1], [3])
        second = ops.slice(x, [half], [np.iinfo(np.int64).max], [1], [3])
        return x * self._cos + ops.concat([ops.multiply(second, np.float32(-1)), first], -1) * self._sin


def _input(name: str, shape: list[int], dtype: type) -> Node:
    parameter = ops.parameter(shape, dtype, name=name)
    parameter.output(0).set_names({name})
    return parameter

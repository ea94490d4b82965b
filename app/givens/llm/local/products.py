"""Two ways to multiply by 8-bit weights. Which is faster depends on the CPU.

With VNNI instructions, the runtime multiplies a compressed matrix in integers by itself. On an x86 CPU without them it
falls back to floats, and only its convolutions stay in integers, so there each product is written as a 1x1 convolution.
"""

from collections.abc import Callable
from math import isqrt
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]
from numpy.typing import NDArray

from givens.llm.local.runtime import ops, ov

Node: TypeAlias = Any
Matrix: TypeAlias = NDArray[np.float32]
Method: TypeAlias = Literal["compressed", "convolution"]

# Without VNNI, two products are summed in 16 bits. Values this small, of rotated vectors, almost never overflow that.
_LARGEST_WEIGHT = 100
_BLOCK_ROWS = 1024
_FAULTY_WIDTH = 5
"""For this many tokens the runtime's AVX-512 kernel returns noise, so they get one more. Its other kernel, for
unsigned input, is right, but keeps several copies of the weights."""


def best_method() -> Method:
    return "convolution" if __cpu_features__.get("AVX2") and not __cpu_features__.get("AVX512VNNI") else "compressed"


def product(method: Method, x: Node, weight: Matrix, *, rotated: bool) -> Node:
    """`x @ weight.T`. `rotated` says that `x` has no channels far larger than the rest. Spoils `weight`."""
    if method == "compressed":
        return ops.matmul(x, quantised(weight), False, True)
    if not rotated:
        x, weight = _rotate_both(x, weight)
    return _convolution(x, weight)


def quantised(weight: Matrix) -> Node:
    """The runtime recognises this subgraph and multiplies by the 8-bit values without expanding them."""
    low = np.minimum(weight.min(axis=1, keepdims=True), 0)
    high = np.maximum(weight.max(axis=1, keepdims=True), 0)
    scale = np.maximum((high - low) / 255, np.finfo(np.float32).tiny)
    zero = np.rint(-low / scale)
    values = np.empty(weight.shape, np.uint8)
    for rows in row_blocks(len(weight)):
        values[rows] = np.clip(np.rint(weight[rows] / scale[rows]) + zero[rows], 0, 255)
    centred = ops.convert(constant(values), np.float32) - ops.convert(zero.astype(np.uint8), np.float32)
    return ops.multiply(centred, scale)


def constant(array: NDArray[Any]) -> Node:
    """`ops` makes a constant by way of a Python list, which takes minutes and gigabytes for a model's weights."""
    return ov.op.Constant(np.ascontiguousarray(array))


def random_rotation(outer: int, inner: int) -> Callable[[Matrix], Matrix]:
    """Rotates rows of `outer * inner` values in place, as two small rotations: a large one would take minutes."""
    left, right = _rotations(outer, inner)

    def rotate(matrix: Matrix) -> Matrix:
        for rows in row_blocks(len(matrix)):
            block = matrix[rows]
            block[:] = (left @ (block.reshape(-1, inner) @ right).reshape(-1, outer, inner)).reshape(block.shape)
        return matrix

    return rotate


def row_blocks(rows: int) -> list[slice]:
    """A table of embeddings is a gigabyte in floats, so arithmetic on the whole of it would need several more."""
    return [slice(start, min(start + _BLOCK_ROWS, rows)) for start in range(0, rows, _BLOCK_ROWS)]


def _rotations(outer: int, inner: int) -> list[Matrix]:
    random = np.random.default_rng(0)
    return [np.linalg.qr(random.normal(size=(n, n))).Q.astype(np.float32) for n in (outer, inner)]


def _rotate_both(x: Node, weight: Matrix) -> tuple[Node, Matrix]:
    size = weight.shape[1]
    outer = next(n for n in range(isqrt(size), 0, -1) if size % n == 0)
    left, right = _rotations(outer, size // outer)
    blocks = ops.matmul(ops.reshape(x, [0, 0, outer, size // outer], special_zero=True), right, False, False)
    turned = ops.reshape(ops.matmul(left, blocks, False, False), [0, 0, size], special_zero=True)
    return turned, random_rotation(outer, size // outer)(weight)


def _convolution(x: Node, weight: Matrix) -> Node:
    """Each token's vector is scaled by its own largest value, and so is each row of the weights."""
    largest = ops.maximum(ops.reduce_max(ops.absolute(x), [-1], keep_dims=True), np.float32(1e-12))
    rows = ops.reshape(x / largest, [1, 1, -1, weight.shape[1]], special_zero=False)
    tokens = ops.gather(ops.shape_of(rows), [2], 0)
    more = ops.convert(ops.equal(tokens, np.int64(_FAULTY_WIDTH)), np.int64)
    padded = ops.pad(rows, np.zeros(4, np.int64), ops.multiply(more, np.array([0, 0, 1, 0], np.int64)), "constant")
    image, kernel = _rounded_image(ops.transpose(padded, [0, 3, 1, 2])), _rounded_kernel(weight[:, :, None, None])
    out = ops.transpose(ops.convolution(image, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), [0, 2, 3, 1])
    shape = ops.concat([ops.gather(ops.shape_of(x), [0, 1], 0), np.array(weight.shape[:1], np.int64)], 0)
    return ops.reshape(ops.slice(out, [0], tokens, [1], [2]), shape, special_zero=False) * largest


def _rounded_image(image: Node) -> Node:
    low, high = np.float32(-128 / 127), np.float32(1)
    return ops.fake_quantize(image, low, high, low, high, 256)


def _rounded_kernel(kernel: Matrix) -> Node:
    scale = np.maximum(np.abs(kernel).max(axis=1, keepdims=True) / _LARGEST_WEIGHT, np.float32(1e-12))
    return ops.multiply(ops.convert(constant(np.rint(kernel / scale).astype(np.int8)), np.float32), scale)

import pytest

pytest.importorskip("gguf")

import numpy as np

from givens.llm.local.products import best_method, product
from givens.llm.local.runtime import ops, ov


@pytest.mark.parametrize(
    ("features", "method"),
    [
        ({"AVX2": True, "AVX512VNNI": True}, "compressed"),
        ({"AVX2": True, "AVX512VNNI": False}, "convolution"),
        ({"ASIMD": True}, "compressed"),
    ],
    ids=["VNNI", "AVX2", "ARM"],
)
def test_the_cpu_decides_the_method(features: dict[str, bool], method: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("givens.llm.local.products.__cpu_features__", features)
    assert best_method() == method


@pytest.mark.parametrize("method", ["compressed", "convolution"])
def test_a_step_is_right_whatever_its_number_of_tokens(method: str) -> None:
    """The runtime compiles a kernel for each number."""
    random, x = np.random.default_rng(0), ops.parameter([-1, -1, 512], np.float32)
    weight, tokens = random.standard_normal((512, 512), np.float32), random.standard_normal((70, 1, 512), np.float32)
    expected = tokens @ weight.T
    graph = ov.Model([ops.result(product(method, x, weight, rotated=True))], [x])
    step = ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    errors = {n: np.abs(step(tokens[:n])[0] - expected[:n]).mean() / expected.std() for n in range(1, 71)}
    assert [n for n, error in errors.items() if not error < 0.05] == []

import pytest

pytest.importorskip("gguf")

from givens.llm.local.products import best_method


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

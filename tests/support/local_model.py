"""Servers for the real models of the tests marked `real_model`."""

from collections.abc import Iterator
from importlib.util import find_spec

import pytest

from givens.llm.local import local_upstream

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEMO_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
"""The smallest that can be expected to read a correction."""


@pytest.fixture(scope="session")
def small_model_url() -> Iterator[str]:
    """The server's base URL, ending in /v1."""
    yield from _serving(SMALL_MODEL)


@pytest.fixture
def demo_model_url() -> Iterator[str]:
    yield from _serving(DEMO_MODEL)


def _serving(model: str) -> Iterator[str]:
    # Not importorskip: importing OpenVINO other than through `runtime.py` turns its telemetry on.
    if find_spec("openvino_genai") is None:
        pytest.skip("needs the `local` extra")
    with local_upstream(model) as url:
        yield url

"""One server for the smallest real model, shared by every test marked `real_model`."""

from collections.abc import Iterator
from importlib.util import find_spec

import pytest

from givens.llm.local import local_upstream

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def small_model_url() -> Iterator[str]:
    """The server's base URL, ending in /v1."""
    # Not importorskip: importing OpenVINO other than through `runtime.py` turns its telemetry on.
    if find_spec("openvino_genai") is None:
        pytest.skip("needs the `local` extra")
    with local_upstream(SMALL_MODEL) as url:
        yield url

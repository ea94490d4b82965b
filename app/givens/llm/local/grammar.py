"""Find out whether the engine can compile a JSON schema, before a job depends on it.

The pipeline compiles a schema in the middle of a step, where a failure takes every running job with it, and it has no
call that only checks. So a new schema is first tried on a blank model, too small to cost anything.
"""

import re
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from givens.llm.local.architecture import Architecture
from givens.llm.local.errors import RequestError
from givens.llm.local.graph import build_graph
from givens.llm.local.products import Matrix
from givens.llm.local.runtime import genai, ov

BLANK_WIDTH = 32
BLANK_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
"""A CPU with AMX would choose bf16, whose attention kernel kills the process on a model this narrow."""
REMEMBERED_SCHEMAS = 256


class Grammars:
    def __init__(self, architecture: Architecture, vocabulary: Any) -> None:
        self._blank = _blank_pipeline(architecture, vocabulary)
        self.constraint = lru_cache(REMEMBERED_SCHEMAS)(self._checked)

    def _checked(self, schema: str) -> Any:
        constraint = genai.StructuredOutputConfig(json_schema=schema)
        config = genai.GenerationConfig(max_new_tokens=1)
        config.structured_output_config = constraint
        try:
            self._blank.generate(ov.Tensor(np.zeros((1, 1), np.int64)), config)
        except RuntimeError as error:
            reason = re.sub(r"^.*?\.(cc|h):\d+: ", "", str(error).strip().splitlines()[0])
            raise RequestError(f"The schema cannot be enforced: {reason}", param="response_format") from error
        return constraint


def _blank_pipeline(architecture: Architecture, vocabulary: Any) -> Any:
    def zeros(name: str) -> Matrix:
        rows = architecture.vocab_size if "embed_tokens" in name else BLANK_WIDTH
        return np.zeros(BLANK_WIDTH if "norm" in name else (rows, BLANK_WIDTH), np.float32)

    ones = dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 1)
    blank = architecture.model_copy(update={"hidden_size": BLANK_WIDTH, **ones})
    with TemporaryDirectory() as folder:
        graph = Path(folder, "blank.xml")
        ov.save_model(build_graph(blank, zeros, "compressed"), graph, compress_to_fp16=False)
        weights = ov.Tensor(np.fromfile(graph.with_suffix(".bin"), np.uint8))
        return genai.LLMPipeline(graph.read_text(), weights, vocabulary, "CPU", **BLANK_SETTINGS)

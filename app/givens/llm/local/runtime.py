"""The one place that imports OpenVINO, so that it is always imported without its telemetry.

`import openvino` loads the model converter, `openvino.tools.ovc`, which reports the import to an analytics service.
Nothing here uses that converter, and OpenVINO carries on without it when importing it fails.
"""

# ruff: noqa: E402

import sys

# None in sys.modules makes an import raise ImportError.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov
import openvino.opset13 as ops
import openvino_genai as genai
from openvino.op.util import Variable, VariableInfo

__all__ = ["Variable", "VariableInfo", "genai", "ops", "ov"]

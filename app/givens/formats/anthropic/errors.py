"""Anthropic's shape for an error."""

from typing import Any

from givens.core.text.jsontext import printable
from givens.formats.errors import ERROR_TYPES
from givens.service.errors import RefusedError

_TYPES = ERROR_TYPES | {404: "not_found_error", 504: "timeout_error", 529: "overloaded_error"}


def anthropic_error(error: RefusedError) -> dict[str, Any]:
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": printable(str(error)), "code": error.code}}

"""OpenAI's shape for an error, which Givens's own routes use too."""

from typing import Any

from givens.core.text.jsontext import printable
from givens.service.errors import RefusedError

ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def openai_error(error: RefusedError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else ERROR_TYPES.get(error.status, "invalid_request_error")
    return {"error": {"message": printable(str(error)), "type": kind, "param": error.param, "code": error.code}}

"""OpenAI's shape for an error, which Givens's own routes use too, and the reading of a provider's error."""

from typing import Any

from givens.core.text.jsontext import loads, printable
from givens.service.errors import RefusedError

ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def openai_error(error: RefusedError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else ERROR_TYPES.get(error.status, "invalid_request_error")
    return {"error": {"message": printable(str(error)), "type": kind, "param": error.param, "code": error.code}}


def reason_in(content: bytes) -> tuple[str, str]:
    """The message and the code of a provider's error. Either is empty if it gave none."""
    try:
        error = loads(content)
    except ValueError:
        return "", ""
    # Gemini puts its error in a list, and FastAPI its details.
    error = error[0] if error and isinstance(error, list) else error
    error = (error.get("error") or error) if isinstance(error, dict) else error
    if not isinstance(error, dict):
        return error if isinstance(error, str) else "", ""
    said = error.get("message") or error.get("detail")
    if isinstance(said, list):
        said = "; ".join(str(entry.get("msg")) for entry in said if isinstance(entry, dict))
    return said if isinstance(said, str) else "", str(error.get("code") or "")

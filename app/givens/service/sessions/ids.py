"""What a session's id may be."""

import re

from givens.service.errors import RefusedError

MAX_ID_LENGTH = 200

_TEMPLATE = re.compile(r"\{\{.*\}\}|\$\{.*\}|\A\{\w+\}\Z|\A\$\w+\Z")
_UNSET = frozenset({"undefined", "null", "none", "[object object]"})


def check_session_id(value: object) -> str:
    """An id has to fit in a header and in one segment of a URL's path."""
    if not isinstance(value, str) or not 0 < len(value) <= MAX_ID_LENGTH or value != value.strip():
        problem = f"must be a text of 1 to {MAX_ID_LENGTH} characters, with no space at either end"
    elif not (value.isascii() and value.isprintable()) or "/" in value or value in (".", ".."):
        problem = "must be printable ASCII with no slash"
    elif _TEMPLATE.search(value) or value.lower() in _UNSET:
        problem = "looks like a template or a variable that was never filled in, and would merge all conversations"
    else:
        return value
    raise RefusedError(400, "invalid_session_id", f"The session id {problem}.")

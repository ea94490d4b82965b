"""How a session is named: by an id, of which each provider key has its own, or by a ref, which fits one session alone.

A ref holds the session's number, which is never given out again, and a check that a mistyped one fails.
"""

import re

from givens.core.chat.history import digest
from givens.service.errors import RefusedError

_REF = re.compile(r"ref_([1-9][0-9]{0,17})_[0-9a-f]{12}")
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


def ref_for(pk: int, session_id: str) -> str:
    return f"ref_{pk}_{digest(pk, session_id)[:12]}"


def number_in(name: str) -> int | None:
    """None if `name` is an id."""
    found = _REF.fullmatch(name)
    return int(found[1]) if found else None

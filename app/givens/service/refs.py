"""A ref names exactly one session, which an id need not: each provider key has ids of its own.

It holds the session's number, which is never given out again, and a check that a mistyped one fails.
"""

import re

from givens.core.chat.history import digest

_REF = re.compile(r"ref_([1-9][0-9]{0,17})_[0-9a-f]{12}")


def ref_for(pk: int, session_id: str) -> str:
    return f"ref_{pk}_{digest(pk, session_id)[:12]}"


def number_in(name: str) -> int | None:
    """None if `name` is an id."""
    found = _REF.fullmatch(name)
    return int(found[1]) if found else None

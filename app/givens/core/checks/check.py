"""What a check is. The set is closed, so no model writes code or a pattern."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

Count: TypeAlias = Literal["words", "sentences", "paragraphs", "bullets", "characters"]
CheckKind: TypeAlias = Literal[Count, "text", "starts", "ends", "case", "language", "json"]
COUNTS: tuple[Count, ...] = get_args(Count)
KINDS: tuple[CheckKind, ...] = get_args(CheckKind)

MAX_CHECKS = 50
"""On one item."""
MAX_VALUE_LENGTH = 2000
_MOST = 10**9
_VALUES = {"case": ("lower|upper", "lower or upper"), "language": ("[a-z]{2}", "an ISO 639-1 code, such as de")}


@dataclass(frozen=True, slots=True)
class Check:
    kind: CheckKind
    min: int | None = None
    max: int | None = None
    value: str | None = None
    part: bool = False
    """It binds the piece of work, and not a sentence that introduces or closes it."""

    @property
    def least(self) -> int:
        """A text with no bounds has to occur."""
        return int(self.kind == "text" and self.max is None) if self.min is None else self.min


def parse_check(given: Mapping[str, Any]) -> Check:
    """Raises ValueError with the cause. A field that is null was not given."""
    fields = {name: value for name, value in given.items() if value is not None}
    if (kind := fields.pop("kind", None)) not in KINDS:
        raise ValueError(f"a check's kind should be one of {', '.join(KINDS)}")
    takes = ("part", *(("min", "max") if kind in (*COUNTS, "text") else ()))
    takes += ("value",) if kind not in (*COUNTS, "json") else ()
    if extra := next((name for name in fields if name not in takes), None):
        raise ValueError(f"a check of kind {kind} takes no {extra}")
    for name in ("min", "max"):
        if name in fields and not (type(fields[name]) is int and 0 <= fields[name] <= _MOST):
            raise ValueError(f"a check's {name} should be a whole number from 0 to {_MOST:,}")
    if not isinstance(fields.get("part", False), bool):
        raise ValueError("a check's part should be true or false")
    check = Check(kind, **fields)
    if kind in COUNTS and check.min is None and check.max is None:
        raise ValueError(f"a check of kind {kind} needs a min or a max")
    if check.max is not None and check.least > check.max:
        raise ValueError("a check's min is above its max")
    if "value" in takes:
        _check_value(kind, check.value)
    return check


def _check_value(kind: str, value: object) -> None:
    if not (isinstance(value, str) and value.strip() and len(value) <= MAX_VALUE_LENGTH):
        raise ValueError(f"a check of kind {kind} needs a value: a text of 1 to {MAX_VALUE_LENGTH:,} characters")
    if kind in _VALUES and not re.fullmatch(_VALUES[kind][0], value):
        raise ValueError(f"the value of a check of kind {kind} should be {_VALUES[kind][1]}")

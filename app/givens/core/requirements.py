"""Whether a value is what a profile asks for."""

from collections.abc import Callable
from datetime import date

from givens.core.ledger.items import Requirement

_PARSERS: dict[str, Callable[[str], object]] = {
    "text": str,
    "integer": int,
    "number": float,
    "date": date.fromisoformat,
}


def meets(requirement: Requirement, value: str) -> bool:
    value = value.strip().casefold()
    if requirement.values:
        return value in (allowed.casefold() for allowed in requirement.values)
    if requirement.type == "boolean":
        return value in ("true", "false")
    try:
        _PARSERS[requirement.type](value)
    except ValueError:
        return False
    return value not in ("", "nan", "inf", "infinity")

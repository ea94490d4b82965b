"""Add up what two calls used, in any format's own terms."""

from typing import Any


def summed(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return {name: summed(one.get(name), other.get(name)) for name in one | other}
    if type(one) in (int, float) and type(other) in (int, float):
        return one + other
    return other if one is None else one

"""Read values out of JSON that anyone may have written."""

from collections.abc import Container, Mapping
from typing import Any

from givens.core.text.jsontext import loads
from givens.formats.base import Body, invalid

NUMBER = (int, float)
MALFORMED = (AttributeError, LookupError, TypeError)
_NAMES = {
    bool: "true or false", dict: "an object", float: "a number", int: "a whole number", list: "a list", str: "a string",
}  # fmt: skip


def check_model(body: Body) -> str:
    model = body.get("model")
    if not isinstance(model, str) or not model:
        raise invalid("model", "must be the name of a model")
    return model


def check_types(body: Body, types: Mapping[str, tuple[type, ...]]) -> None:
    for name, allowed in types.items():
        if body.get(name) is not None and type(body[name]) not in allowed:
            kinds = (float,) if allowed == NUMBER else allowed
            raise invalid(name, f"must be {' or '.join(_NAMES[kind] for kind in kinds)}")


def objects(value: Any, where: str) -> list[Body]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise invalid(where, "must be a list of objects")
    return value


def string(entry: Body, name: str, where: str) -> str:
    value = entry.get(name)
    if not isinstance(value, str):
        raise invalid(f"{where}.{name}", "must be a string")
    return value


def as_dict(value: Any) -> Body:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def present(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}


def without(fields: Body, names: Container[str]) -> Body:
    return {name: value for name, value in fields.items() if name not in names}


def arguments_of(function: Body) -> Body:
    arguments = function.get("arguments", function.get("input"))
    try:
        return as_dict(loads(arguments) if isinstance(arguments, str) else arguments)
    except ValueError:
        return {}


def is_object(arguments: str) -> bool:
    try:
        return isinstance(loads(arguments), dict)
    except ValueError:
        return False


def written_tokens(usage: Body, read: str, written: str) -> int | None:
    """With the reasoning, which xAI and Gemini count in the total alone. `read` and `written` are the fields' names."""
    if (count := as_count(usage.get(written))) is None:
        return None
    reasoning = as_count(as_dict(usage.get(f"{written}_details")).get("reasoning_tokens")) or 0
    prompt, total = as_count(usage.get(read)), as_count(usage.get("total_tokens"))
    outside = max(0, total - prompt - count) if prompt and total else 0
    outside = reasoning if reasoning > count else min(outside, reasoning or outside)
    return as_count(count + outside)

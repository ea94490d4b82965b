"""Read a tool's definition, and the arguments of a call to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from givens.core.text.jsontext import dumps, loads
from givens.core.text.matching import clip

Tool: TypeAlias = dict[str, Any]
Schema: TypeAlias = dict[str, Any]

_FREE_INPUT = "input"
"""A custom tool takes one text in place of arguments. It is checked as a required argument of this name."""
_DEEPEST = 16


@dataclass(frozen=True, slots=True)
class Argument:
    """One text, number or truth value in a call, however deep it lies. Its value is None if it is left out."""

    path: str
    """Such as `flights.date`, which does not say where in a list."""
    value: str | int | float | bool | None
    schema: Schema
    required: bool

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def shown(self) -> str | None:
        return self.value if self.value is None or isinstance(self.value, str) else dumps(self.value).decode()


def name_of(tool: Tool) -> str:
    """Of a tool, or of a call."""
    return str(function_of(tool).get("name", tool.get("type", "")))


def function_of(tool: Tool) -> dict[str, Any]:
    return _dict(tool.get("function") or tool.get("custom")) or tool


def describe(tools: Sequence[Tool]) -> str:
    return "\n".join(f"{name_of(tool)}: {clip(str(function_of(tool).get('description', '')), 160)}" for tool in tools)


def is_run_by_client(tool: Tool) -> bool:
    return tool.get("type") in (None, "function", "custom")


def is_marked_read_only(tool: Tool) -> bool:
    """By MCP's annotation."""
    return any(_dict(each.get("annotations")).get("readOnlyHint") is True for each in (tool, function_of(tool)))


def schema_of(tool: Tool) -> Schema:
    if tool.get("type") == "custom":
        return {"required": [_FREE_INPUT], "properties": {_FREE_INPUT: function_of(tool)}}
    return _dict(function_of(tool).get("parameters"))


def required_of(schema: Schema) -> list[str]:
    return [str(name) for name in required] if isinstance(required := schema.get("required"), list) else []


def arguments_of(call: Tool, schema: Schema) -> list[Argument] | None:
    """None if they do not parse. Where a custom tool's input is a JSON object, each field is required."""
    if call.get("custom"):
        text = function_of(call).get("input")
        given = _object(text) if schema else None
        given, schema = (given, {"required": list(given)}) if given else ({_FREE_INPUT: text}, schema if text else {})
    else:
        given = _object(function_of(call).get("arguments") or {})
    return None if given is None else list(_leaves("", given, schema, schema, required=True))


def _leaves(path: str, value: Any, schema: Schema, root: Schema, *, required: bool) -> Iterator[Argument]:
    schema = _resolved(schema, root)
    if isinstance(value, dict) and path.count(".") < _DEEPEST:
        needed = required_of(schema)
        for name in dict.fromkeys((*needed, *value)):
            inner = _dict(_dict(schema.get("properties")).get(name))
            # A strict schema makes every argument required, and marks the optional ones by allowing null.
            optional = name not in needed or (name in value and "null" in str(inner.get("type", inner.get("anyOf"))))
            free_form = required and bool(path) and "properties" not in schema and not needed
            at = f"{path}.{name}" if path else name
            yield from _leaves(at, value.get(name), inner, root, required=free_form or (required and not optional))
    elif isinstance(value, list):
        for each in value:
            each = dumps(each).decode() if isinstance(each, list) else each
            yield from _leaves(path, each, _dict(schema.get("items")), root, required=required)
    elif isinstance(value, dict):
        yield Argument(path, dumps(value).decode(), schema, required)
    elif value not in (None, "") or required:
        yield Argument(path, None if value == "" else value, schema, required)


def _resolved(schema: Schema, root: Schema) -> Schema:
    """pydantic keeps a nested model under `$defs`."""
    kind, _, name = str(schema.get("$ref", "")).removeprefix("#/").partition("/")
    return _dict(_dict(root.get(kind)).get(name)) | schema


def _object(value: Any) -> dict[str, Any] | None:
    try:
        value = loads(value) if isinstance(value, str) else value
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

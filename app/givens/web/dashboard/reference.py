"""The OpenAPI document, arranged for a page that needs no script from elsewhere."""

from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Value:
    name: str
    type: str
    required: bool
    description: str


@dataclass(frozen=True, slots=True)
class Body:
    shape: str
    example: Any


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    summary: str
    description: str
    parameters: list[Value]
    takes: Body | None
    status: str
    returns: Body | None


def topics(document: Schema) -> dict[str, list[Operation]]:
    def body(holder: Schema) -> Body | None:
        schema = holder.get("content", {}).get("application/json", {}).get("schema", {})
        name = _name(schema.get("anyOf", [schema])[0])
        return Body(name, document["components"]["schemas"][name].get("examples", [None])[0]) if name else None

    found: dict[str, list[Operation]] = {}
    for path, methods in document["paths"].items():
        for method, call in methods.items():
            status, response = next(iter(call["responses"].items()))
            parameters = [
                Value(
                    f"{p['name']} ({p['in']})", _type(p["schema"]), p.get("required", False), p.get("description", "")
                )
                for p in call.get("parameters", ())
            ]
            about = call.get("summary", ""), call.get("description", "")
            takes = body(call.get("requestBody", {}))
            found.setdefault(call.get("tags", ["Other"])[0], []).append(
                Operation(method.upper(), path, *about, parameters, takes, status, body(response))
            )
    return found


def shapes(document: Schema) -> dict[str, list[Value]]:
    schemas = document["components"]["schemas"]

    def fields(schema: Schema) -> list[Value]:
        schema = schemas.get(_name(schema.get("items", schema)), schema)
        return [
            Value(name, _type(field), name in schema.get("required", ()), field.get("description", ""))
            for name, field in schema.get("properties", {}).items()
        ]

    return {name: fields(schema) for name, schema in schemas.items()}


def _name(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def _type(schema: Schema) -> str:
    if "anyOf" in schema:
        return " | ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return _name(schema) or str(schema.get("format") or schema.get("type", "any"))

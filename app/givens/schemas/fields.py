"""A session's fields, and their declaration by a JSON Schema."""

from datetime import date
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from givens.core.gate.policy import Prerequisite
from givens.core.ledger.fields import Fields
from givens.core.ledger.items import Item
from givens.core.text.jsontext import dumps
from givens.schemas.ledger import ItemOut
from givens.service.errors import RefusedError

_MOST_FIELDS = 200
_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
# `ge` and `le` are how pydantic writes the bounds of a date.
_LOWER, _UPPER = ("minimum", "formatMinimum", "ge"), ("maximum", "formatMaximum", "le")
_NOTES = {"title", "description", "default", "examples", "question", "$comment", "deprecated"}
_KEYWORDS = {"type", "enum", "const", "format", "exclusiveMinimum", "exclusiveMaximum", *_LOWER, *_UPPER, *_NOTES}
_OF_THE_WHOLE = {"type", "properties", "required", "additionalProperties", "$defs", "definitions", "$schema", "$id"}


class FieldsOut(BaseModel):
    complete: bool = Field(description="There are fields, and none is missing.")
    values: dict[str, bool | int | float | str] = Field(description="A date is as in 2030-01-31.")
    missing: list[str]
    sources: dict[str, ItemOut] = Field(description="The item that gives each value.")
    questions: dict[str, ItemOut] = Field(description="To set a value, confirm its item here with the value as `text`.")

    @classmethod
    def of(cls, fields: Fields, questions: list[Item]) -> Self:
        return cls(
            complete=fields.complete,
            values=fields.values,
            missing=list(fields.missing),
            sources={name: ItemOut.of(item) for name, item in fields.sources.items()},
            questions={item.requirement.name: ItemOut.of(item) for item in questions if item.requirement},
        )


def fields_in(schema: dict[str, Any]) -> list[Prerequisite]:
    """A rule that could not be held to is refused, since the app would rely on it. Raises RefusedError."""
    properties, required = schema.get("properties"), schema.get("required", [])
    if not (isinstance(properties, dict) and 0 < len(properties) <= _MOST_FIELDS and isinstance(required, list)):
        raise _refused("properties", f"the schema must be of an object with 1 to {_MOST_FIELDS} properties")
    if unknown := sorted(schema.keys() - _OF_THE_WHOLE - _NOTES):
        raise _refused(unknown[0], "this keyword is not supported")
    if absent := [name for name in map(str, required) if name not in properties]:
        raise _refused("required", f"there is no property {absent[0]}")
    found = []
    for name, described in properties.items():
        try:
            found.append(_field(name, _flat(described, schema), required=name in required))
        except ValidationError as error:
            raise _refused(f"properties.{name}", error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        except ValueError as error:
            raise _refused(f"properties.{name}", str(error)) from None
    return found


def _flat(described: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """With a reference followed, and a choice between one type and null written as `nullable`."""
    for _level in range(3):
        match described:
            case {"anyOf": [dict(one), {"type": "null"}] | [{"type": "null"}, dict(one)], **rest}:
                described = one | rest | {"nullable": True}
            case {"allOf": [dict(one)], **rest}:
                described = one | rest
            case {"$ref": str(reference), **rest}:
                holder, _, name = reference.removeprefix("#/").partition("/")
                target = schema[holder].get(name) if isinstance(schema.get(holder), dict) else None
                if not isinstance(target, dict):
                    raise ValueError("its $ref must lead into the schema's own $defs")
                # An enum's own description is its class's docstring, and no question.
                described = {key: value for key, value in target.items() if key not in _NOTES} | rest
            case {"type": [str(kind), "null"] | ["null", str(kind)], **rest}:
                described = rest | {"type": kind, "nullable": True}
    if not isinstance(described, dict):
        raise ValueError("it must be an object")
    return described


def _field(name: str, described: dict[str, Any], *, required: bool) -> Prerequisite:
    allowed = [described["const"]] if "const" in described else described.get("enum", [])
    kind = _TYPES.get(str(described.get("type", "string" if allowed else None)))
    if kind is None or not isinstance(allowed, list):
        raise ValueError(f"its type must be one of {', '.join(_TYPES)}")
    if unknown := sorted(described.keys() - _KEYWORDS - {"nullable"}):
        raise ValueError(f"the keyword {unknown[0]} is not supported")
    if "format" in described and (kind, described["format"]) != ("text", "date"):
        raise ValueError("the only format is date")
    bounds = {
        "min": _bound(described, _LOWER, "exclusiveMinimum", 1),
        "max": _bound(described, _UPPER, "exclusiveMaximum", -1),
    }
    title = described.get("title") or name.replace("_", " ")
    return Prerequisite.model_validate(
        bounds
        | {
            "name": name,
            "question": described.get("question") or described.get("description") or f"{title}?",
            "description": described.get("description", "") if "question" in described else "",
            "type": "date" if "format" in described else kind,
            "values": [one if isinstance(one, str) else dumps(one).decode() for one in allowed if one is not None],
            "optional": not required or bool(described.get("nullable")),
        }
    )


def _bound(described: dict[str, Any], names: tuple[str, ...], exclusive: str, step: int) -> int | float | date | None:
    if exclusive not in described:
        return next((described[name] for name in names if name in described), None)
    if described.get("type") != "integer" or type(bound := described[exclusive]) is not int or names[0] in described:
        raise ValueError(f"use {names[0]} in place of {exclusive}")
    return bound + step


def _refused(where: str, problem: str) -> RefusedError:
    return RefusedError(422, "invalid_value", f"`{where}` is not valid: {problem}.", where)

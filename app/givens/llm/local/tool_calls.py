"""Tool calls as the model writes them: `<tool_call>{"name": …, "arguments": {…}}</tool_call>`."""

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from givens.llm.local.request import Function, FunctionCall

OPEN, CLOSE = "<tool_call>", "</tool_call>"


class _Written(BaseModel):
    name: str
    arguments: dict[str, Any] = {}


def written(call: FunctionCall) -> str:
    return f'{OPEN}\n{{"name": {json.dumps(call.name)}, "arguments": {call.arguments or "{}"}}}\n{CLOSE}'


def call_schema(functions: Sequence[Function]) -> dict[str, Any]:
    """A JSON schema for one call of any of the functions."""
    parameters, calls = {}, []
    for place, function in enumerate(functions):
        home = f"#/$defs/f{place}"
        parameters[f"f{place}"] = _moved({"type": "object", **(function.parameters or {})}, home)
        properties = {"name": {"const": function.name}, "arguments": {"$ref": home}}
        calls.append({"type": "object", "properties": properties, "required": list(properties)})
    return {"$defs": parameters, "anyOf": calls}


def _moved(schema: Any, home: str) -> Any:
    """References start at the root, so those of a schema that is put inside another must follow it."""
    if isinstance(schema, list):
        return [_moved(part, home) for part in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _moved(part, home) for key, part in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        moved["$ref"] = home + reference[1:]
    return moved


async def split_calls(pieces: AsyncIterator[str], opening: str = "") -> AsyncIterator[str | FunctionCall]:
    """The text and the calls of a growing reply. A call that cannot be read stays text, so that nothing is lost."""
    held = opening
    async for piece in pieces:
        held += piece
        while True:
            # Space before a tag only sets the call apart, so it waits to see what follows.
            text = held[: _tag_start(held)].rstrip()
            if text:
                yield text
                held = held[len(text) :]
            if not held.lstrip().startswith(OPEN) or not (found := _first_call(held)):
                break
            part, held = found
            yield part
    # A forced call ends with its JSON, and a model may stop there too.
    if held.lstrip().startswith(OPEN) and (call := _parse(held)):
        yield call
    elif held.strip():
        yield held


def _tag_start(text: str) -> int:
    """Where the opening tag begins, or as much of it as has come so far."""
    if OPEN in text:
        return text.index(OPEN)
    start = text.rfind("<")
    return start if start >= 0 and OPEN.startswith(text[start:]) else len(text)


def _first_call(text: str) -> tuple[FunctionCall, str] | None:
    """The call and what follows it. An argument may hold the closing tag, so each one is tried."""
    end = -1
    while (end := text.find(CLOSE, end + 1)) >= 0:
        if call := _parse(text[:end]):
            return call, text[end + len(CLOSE) :]
    return None


def _parse(text: str) -> FunctionCall | None:
    try:
        call = _Written.model_validate_json(text.lstrip().removeprefix(OPEN))
    except ValidationError:
        return None
    return FunctionCall(name=call.name, arguments=json.dumps(call.arguments, ensure_ascii=False))

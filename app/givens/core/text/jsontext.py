"""JSON that survives whatever a client can send: NUL, lone surrogates and very large integers."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import orjson

_WORTH_COPYING = 2**18
LARGE_JSON = 2**20
"""From this size on, parsing is worth a thread."""


def dumps(value: Any) -> bytes:
    try:
        text = orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:
        return json.dumps(value, separators=(",", ":"), default=attributes).encode()
    # orjson reserves eight times the longest string or more, and its result keeps all of that. A copy does not.
    return bytes(memoryview(text)) if len(text) > _WORTH_COPYING else text


def loads(text: bytes | str, each_object: Callable[[dict[str, Any]], dict[str, Any]] | None = None) -> Any:
    """Raises ValueError. orjson is not used here: it refuses lone surrogates and rounds large integers."""
    try:
        return json.loads(text, parse_constant=_refuse, object_hook=each_object)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def printable(text: str) -> str:
    """`text` as a database column, a log line or a terminal can take it."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def attributes(value: Any) -> dict[str, Any]:
    """A dataclass's, by name. Unlike `asdict`, it copies none of them."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")

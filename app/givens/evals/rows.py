"""Read a file of JSON rows, as one list or one row a line, however an editor saved it."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from givens.evals.errors import EvalError

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    values = [value for _, value in read_values(path)]
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not rows:
        raise EvalError(f"{path} holds no rows.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise EvalError(f"{path}, row {number}: a row must be a JSON object.")
    return rows


def read_values(path: Path) -> list[tuple[int, Any]]:
    """Each JSON value in the file, with the line on which it starts."""
    try:
        raw = path.read_bytes()
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
        # Knows the byte-order marks of UTF-8 and UTF-16, which Notepad and PowerShell write.
        text = raw.decode(json.detect_encoding(raw))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EvalError(f"Cannot unpack {path}: {error}.") from error
    except OSError as error:
        raise EvalError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise EvalError(f"{path}, line {line}: the text is not UTF-8; save the file as UTF-8.") from error
    return _values(text, path)


def _values(text: str, path: Path) -> list[tuple[int, Any]]:
    decoder = json.JSONDecoder()
    values: list[tuple[int, Any]] = []
    position, start, line = 0, 0, 1
    while True:
        while position < len(text) and text[position].isspace():
            position += 1
        if position == len(text):
            return values
        line, start = line + text.count("\n", start, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise EvalError(f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from error
        except (RecursionError, ValueError) as error:
            raise EvalError(f"{path}, line {line}: it is nested too deeply, or a number is too long.") from error
        values.append((line, value))


def cause(error: ValidationError) -> str:
    """The first of pydantic's complaints, as a clause."""
    first = error.errors()[0]
    field = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    if first["type"] == "missing":
        return f"`{field}` is missing"
    if first["type"] == "string_pattern_mismatch":
        return f"`{field}` is blank"
    if first["type"] == "extra_forbidden":
        return f"`{field}` is not a known field"
    message = first["msg"].removeprefix("Value error, ")
    return f"`{field}`: {message[0].lower()}{message[1:]}" if field else message

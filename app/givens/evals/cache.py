"""Successful model calls on disk, one file each, so that several runs can share a directory at once."""

import hashlib
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from givens.evals.files import write_whole


class Entry(BaseModel):
    response: dict[str, Any]
    seconds: float
    """What the call took when it was really made."""


def call_key(path: str, body: Any) -> str:
    return hashlib.sha256(orjson.dumps([path, _canonical(body)], option=orjson.OPT_SORT_KEYS)).hexdigest()


def _canonical(value: Any) -> Any:
    match value:
        case dict():
            return {key: _canonical(item) for key, item in value.items()}
        case list():
            return [_canonical(item) for item in value]
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)
    return value


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Entry | None:
        try:
            return Entry.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, entry: Entry) -> None:
        write_whole(self._path(key), entry.model_dump_json().encode())

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"

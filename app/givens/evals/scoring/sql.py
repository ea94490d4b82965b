"""Run a reply's query and the task's own on the task's database, and compare their rows, as Spider does."""

import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from givens.evals.errors import EvalError
from givens.evals.tasks import Task

SECONDS = 10
_FENCED = re.compile(r"```(?:\w*[ \t]*\n|sql )?(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_QUERY = re.compile(r"^[ \t`]*((?:select|with\s+(?:recursive\s+)?\w+\s*(?:\(.*?\)\s*)?as)\b.*)", re.I | re.M | re.S)
_ORDERED = re.compile(r"\border\s+by\b", re.IGNORECASE)
_INNERMOST = re.compile(r"\([^()]*\)|'[^']*'")
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_LONGEST_VALUE = 10_000_000
_DIGITS = 6

Rows = list[tuple[Any, ...]]


def is_right(task: Task, reply: str) -> bool | None:
    if (query := last_query(reply)) is None:
        return None
    wanted = reference_rows(task.database or "", task.answer or "")
    try:
        found = _rows(task.database or "", query, len(wanted) + 1)
    except (sqlite3.Error, ValueError):
        return False
    outer = task.answer or ""
    while (shorter := _INNERMOST.sub(" ", outer)) != outer:
        outer = shorter
    return _same(found, wanted, ordered=bool(_ORDERED.search(outer)))


def last_query(reply: str) -> str | None:
    """Outside a fence, a query ends with its paragraph, and must have a FROM to tell it from a sentence."""
    bare = (text for text in reply.split("\n\n") if re.search(r"\bFROM\b|\bfrom\b.*;|\Aselect\b", text, re.DOTALL))
    for text in reversed(_FENCED.findall(reply) or list(bare)):
        if found := _QUERY.search(text):
            query = found[1].strip(" \n`")
            ends = (end.end() for end in re.finditer(";", query) if sqlite3.complete_statement(query[: end.end()]))
            end = next(ends, len(query))
            return last_query(f"```\n{query[end:]}```") or query[:end]
    return None


@cache
def reference_rows(database: str, query: str) -> Rows:
    try:
        return _rows(database, query, None)
    except sqlite3.Error as error:
        raise EvalError(f"A task's own query fails on {database}: {error}.") from error


def _rows(database: str, query: str, most: int | None) -> Rows:
    deadline = time.monotonic() + SECONDS
    with closing(sqlite3.connect(f"{Path(database).as_uri()}?mode=ro", uri=True)) as connection:
        connection.text_factory = bytes
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        # Read-only alone would still let a query attach another file, and write to that.
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        cursor = connection.execute(query)
        rows = cursor.fetchmany(most) if most else cursor.fetchall()
    return [tuple(round(value, _DIGITS) if isinstance(value, float) else value for value in row) for row in rows]


def _same(found: Rows, wanted: Rows, *, ordered: bool) -> bool:
    """In any order of the columns."""
    if not (found and wanted) or len(found) != len(wanted) or len(found[0]) != len(wanted[0]):
        return found == wanted
    columns, own = list(zip(*wanted, strict=True)), list(zip(*found, strict=True))
    if ordered or Counter(own) == Counter(columns):
        return Counter(own) == Counter(columns)
    choices = [{one for one in own if Counter(one) == Counter(column)} for column in columns]
    arranged = (zip(*each, strict=True) for each in product(*choices) if Counter(each) == Counter(own))
    return any(Counter(rows) == Counter(wanted) for rows in arranged)

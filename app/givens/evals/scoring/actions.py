"""Check a list of function calls in the manner of BFCL: in any order, each argument one of its allowed values."""

import ast
import re
import warnings
from collections.abc import Sequence
from typing import Any

from givens.evals.tasks import Task

_Call = tuple[str, dict[str, Any]]
_Expected = dict[str, dict[str, list[Any]]]
# Among an argument's allowed values, this one says that it may be left out.
_OPTIONAL = ""


def is_right(task: Task, reply: str) -> bool | None:
    parameters = {
        str(function.get("name")): list(function.get("parameters", {}).get("properties", {}))
        for function in task.functions
    }
    calls = _last_list(reply, parameters)
    if calls is None:
        return False if any(f"{name}(" in reply for name in parameters) else None
    return len(calls) == len(task.calls) and _pair_off(calls, task.calls)


def _last_list(reply: str, parameters: dict[str, list[str]]) -> list[_Call] | None:
    ends = [found.end() for found in re.finditer(r"\)[\s,]*\]", reply)]
    for start in reversed([found.start() for found in re.finditer(r"\[\s*[\w.]+\(", reply)]):
        for end in ends:
            if end > start and (calls := _parse(reply[start:end], parameters)):
                return calls
    return _parse(f"[{reply.strip().strip('`')}]", parameters) or _as_objects(reply)


def _as_objects(reply: str) -> list[_Call] | None:
    """A model that was trained to call tools may keep to its own form: [{"name": …, "arguments": {…}}]."""
    if (tree := _expression(reply[reply.find("[") : reply.rfind("]") + 1])) is None:
        return None
    try:
        return [(str(call["name"]), dict(call["arguments"])) for call in _value(tree)] or None
    except (ValueError, RecursionError, MemoryError, TypeError, KeyError):
        return None


def _expression(source: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _parse(source: str, parameters: dict[str, list[str]]) -> list[_Call] | None:
    tree = _expression(source)
    if not isinstance(tree, ast.List):
        return None
    calls = []
    for node in tree.elts:
        if not isinstance(node, ast.Call):
            return None
        name = ast.unparse(node.func)
        arguments = dict(zip(parameters.get(name, []), node.args, strict=False))
        arguments |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        calls.append((name, {key: _value(value) for key, value in arguments.items()}))
    return calls or None


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "null": None}.get(node.id, node.id)
    if isinstance(node, ast.List):
        return list(map(_value, node.elts))
    if isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant) for key in node.keys):
        return {_value(key): _value(value) for key, value in zip(node.keys, node.values, strict=True) if key}
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


def _pair_off(calls: Sequence[_Call], expected: Sequence[_Expected]) -> bool:
    """Bipartite matching: taking the first fit could use up the only call that fits a stricter entry."""
    taken: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        name, arguments = calls[call]
        for slot, entry in enumerate(expected):
            if slot not in tried and name in entry and _allowed(arguments, entry[name]):
                tried.add(slot)
                if slot not in taken or place(taken[slot], tried):
                    taken[slot] = call
                    return True
        return False

    return all(place(call, set()) for call in range(len(calls)))


def _allowed(given: dict[str, Any], allowed: dict[str, Any]) -> bool:
    options = {key: value if isinstance(value, list) else [value] for key, value in allowed.items()}
    return given.keys() <= options.keys() and all(
        any(_same(given[key], option) for option in choices) if key in given else _OPTIONAL in choices
        for key, choices in options.items()
    )


def _same(given: Any, option: Any) -> bool:
    match given, option:
        case str(), str():
            return _bare(given) == _bare(option)
        case list() | tuple(), list():
            return len(given) == len(option) and all(map(_same, given, option))
        case dict(), dict():
            return _allowed(given, option)
    return isinstance(given, bool) == isinstance(option, bool) and bool(given == option)


def _bare(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')

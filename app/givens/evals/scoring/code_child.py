"""The subprocess of the code scorer. It reads a job from standard input, and leaves a file if the test passes."""

import ast
import contextlib
import json
import resource
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    job = json.load(sys.stdin.buffer)
    passed = Path("passed").resolve()
    limits = {resource.RLIMIT_CPU: job["cpu_seconds"], resource.RLIMIT_AS: 2**30, resource.RLIMIT_FSIZE: 2**20}
    for limit, value in (limits | {resource.RLIMIT_CORE: 0}).items():
        # macOS refuses the limit on memory.
        with contextlib.suppress(ValueError):
            resource.setrlimit(limit, (value, value))

    tree = ast.parse(job["program"])
    # A reply's own examples are not under test, and may well be wrong or wait for input.
    tree.body = [node for node in tree.body if not isinstance(node, ast.Expr | ast.Assert)]
    names: dict[str, Any] = {"__name__": "reply"}
    exec("from typing import *", names)
    exec(compile(tree, "reply", "exec"), names)

    candidate = names.get(job["entry_point"]) or names[_outermost(tree)]
    test_names = names | {job["entry_point"] or "candidate": candidate}
    exec(job["test"], test_names)
    test_names["check"](candidate)
    passed.touch()


def _outermost(tree: ast.Module) -> str:
    """The last function that no other one uses: shards describe a function, but seldom name it."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name != "main"]
    used = {
        node.id
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != function.name
    }
    return ([function for function in functions if function.name not in used] or functions)[-1].name


if __name__ == "__main__":
    main()

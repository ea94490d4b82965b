"""Run a reply's Python against the task's test, in a subprocess. The limits stop accidents; they are no sandbox."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from functools import cache
from pathlib import Path

import orjson

from givens.evals.errors import EvalError
from givens.evals.tasks import Task

_FENCED = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)
_DEFINITION = re.compile(r"^def \w+\(", re.MULTILINE)
_CHILD = Path(__file__).with_name("code_child.py")

CPU_SECONDS = 5
# Far above the processor limit, so that a busy machine does not turn right answers into wrong ones.
WALL_SECONDS = 60


def is_right(task: Task, reply: str) -> bool | None:
    program = last_program(reply)
    return _passes(program, task.test or "", task.entry_point) if program else None


def last_program(reply: str) -> str | None:
    blocks = [textwrap.dedent(block) for block in _FENCED.findall(reply)] or [reply]
    return next((block for block in reversed(blocks) if _DEFINITION.search(block)), None)


@cache
def _passes(program: str, test: str, entry_point: str | None) -> bool:
    if sys.platform == "win32":
        raise EvalError("--run-code needs the resource limits of Linux or macOS.")
    job = {"program": program, "test": test, "entry_point": entry_point, "cpu_seconds": CPU_SECONDS}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [sys.executable, "-I", str(_CHILD)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env={},
            start_new_session=True,
        ) as child,
    ):
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.communicate(orjson.dumps(job), timeout=WALL_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        # Not the exit status, which a program that calls exit() before the test would set to zero.
        return Path(folder, "passed").exists()

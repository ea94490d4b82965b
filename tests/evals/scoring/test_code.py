import sys

import pytest

from givens.evals.scoring import code, judge
from givens.evals.tasks import Task
from tests.evals.support import JARS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
TASK = Task.model_validate(JARS | {"kind": "code", "entry_point": "twice", "test": "def check(f):\n assert f(2) == 4"})


def verdict(program):
    return judge(TASK, f"Like this:\n```python\n{program}\n```", run_code=True)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("def twice(x): return 2 * x\nassert twice(1) == 3", "right"),
        ("def double(x): return add(x, x)\ndef add(a, b): return a + b", "right"),
        ("def twice(x): return x", "wrong"),
        ("def twice(x): raise SystemExit(0)", "wrong"),
        ("def twice(x) return", "wrong"),
        ("# What should it do?", "no attempt"),
    ],
)
def test_a_function_is_judged_by_the_tasks_test(program, expected):
    assert verdict(program) == expected


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(code, "CPU_SECONDS", 1)
    assert verdict("def twice(x):\n    while True: x += 1") == "wrong"


def test_the_program_does_not_inherit_the_environment(monkeypatch):
    monkeypatch.setenv("MADE_UP_SETTING", "1")
    assert verdict("import os\ndef twice(x): return 0 if 'MADE_UP_SETTING' in os.environ else 4") == "right"

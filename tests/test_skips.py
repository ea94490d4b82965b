"""CI's rule that a skipped test is a failed one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

IN_A_TEST = """
import pytest

@pytest.mark.skip(reason="marked")
def test_marked(): ...

def test_called():
    pytest.skip("called")

def test_passes(): ...
"""
AT_COLLECTION = 'import pytest\npytest.importorskip("a_package_that_is_not_installed")\n'


@pytest.mark.parametrize(
    ("switch", "status", "summary"), [("1", 1, "1 failed, 1 passed, 2 errors"), ("", 0, "1 passed, 3 skipped")]
)
def test_skips_fail_only_when_asked_to(tmp_path, switch, status, summary):
    # Without the shared fixtures, which are slow to import.
    hooks = Path(__file__).with_name("conftest.py").read_text() + "pytest_plugins = []\n"
    for name, text in {"conftest": hooks, "test_inside": IN_A_TEST, "test_module": AT_COLLECTION}.items():
        (tmp_path / f"{name}.py").write_text(text)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"FAIL_ON_SKIP": switch, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert summary in run.stdout
    assert run.returncode == status

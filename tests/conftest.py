"""Shared fixtures, and the rule that CI skips nothing."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import structlog

MEMORY = "/dev/shm"

pytest_plugins = [
    f"tests.support.{name}" for name in ("local_model", "databases", "proxy", "library", "scenarios", "access_keys")
]


def pytest_configure(config):
    # A developer's own settings would otherwise reach every proxy that a test starts.
    for name in [name for name in os.environ if name.startswith("GIVENS_")]:
        del os.environ[name]
    # Many tests start a process, and each would compile all of its imports again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if not hasattr(config, "workerinput") and Path(MEMORY).is_dir() and shutil.disk_usage(MEMORY).free > 8 * 2**30:
        # Hundreds of databases are made, synced and deleted.
        scratch = tempfile.TemporaryDirectory(dir=MEMORY)
        config.add_cleanup(scratch.cleanup)
        Path(scratch.name).chmod(0o1777)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch.name


def pytest_collection_finish():
    # Each full collection would scan all that the SDKs have imported.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def default_logging():
    """A command that runs in this process sets the log's level, and binds it to that test's captured output."""
    yield
    structlog.reset_defaults()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


def _forbid_skip(report):
    """Where everything is meant to be installed, a skip hides a broken set-up."""
    if os.environ.get("FAIL_ON_SKIP") == "1" and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{path}:{line}: {reason} (FAIL_ON_SKIP allows no skips)"
    return report

import asyncio

import pytest
from typer.testing import CliRunner

from givens.cli import app
from tests.support.command import Run


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `givens` in this process, which spares its imports. Reading typed lines takes a process of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    async def run(*arguments, **variables):
        options = {"env": {"COLUMNS": "200"} | variables, "catch_exceptions": False}
        result = await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)), **options)
        return Run(result.exit_code, result.stdout, result.stderr)

    return run

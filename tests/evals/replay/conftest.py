import asyncio
import json
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from givens.cli.replay import replay as command
from tests.support.upstream import ANALYST, FakeUpstream


@pytest.fixture
async def upstream():
    async with FakeUpstream().serve() as provider:
        yield provider


@pytest.fixture
def replay(upstream, tmp_path, monkeypatch):
    """Runs the command on these rows, one call at a time. By default every goal is a problem, so facts restart."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    app, file, out = typer.Typer(), tmp_path / "chats.jsonl", tmp_path / "out"
    app.command()(command)

    async def run(rows, *more, config='[policy]\nshape = "problem"', status=0):
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        (tmp_path / "givens.toml").write_text(config)
        arguments = [file, "--config", tmp_path / "givens.toml", "--upstream", upstream.url, "--out", out]
        arguments += ["--analyst-model", ANALYST, "--retries", 0, "--concurrency", 1, *more]
        result = await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status == 2:
            return result
        summary = json.loads((out / "summary.json").read_bytes())
        return SimpleNamespace(
            output=result.output,
            summary=summary,
            counts={name: (figure["count"], figure["n"]) for name, figure in summary["measures"].items()},
            turns=[json.loads(line) for line in (out / "turns.jsonl").read_bytes().splitlines()],
            page=(out / "report.html").read_text("utf-8"),
        )

    return run

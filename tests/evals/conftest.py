import json
import shutil

import pytest
import typer
from typer.testing import CliRunner

from givens.cli.evaluate import evaluate
from tests.evals.support import JARS, Upstream, serve, write_rows


@pytest.fixture(autouse=True)
def migrated_once(empty_database, monkeypatch):
    """Each command would run every migration on its scratch database. The test of the shipped tasks still does."""

    async def copy(settings):
        shutil.copy(empty_database, settings.database.removeprefix("sqlite:///"))

    monkeypatch.setattr("givens.evals.harness.migrate", copy)


@pytest.fixture
def upstream():
    model = Upstream()
    with serve(model) as url:
        model.url = f"{url}/v1"
        yield model


@pytest.fixture
def tasks(tmp_path):
    """Three tasks that differ in their wording, so that no call of one is cached for another."""
    rows = [
        JARS | {"id": name, "question": f"{name}: {JARS['question']}", "shards": [f"{name}?", *JARS["shards"][1:]]}
        for name in ("jam", "honey", "pickles")
    ]
    return write_rows(tmp_path / "tasks.json", *rows)


@pytest.fixture
def command(tmp_path, monkeypatch):
    for name in ("UPSTREAM", "UPSTREAM_KEY", "ANALYST_MODEL", "ANALYST_STYLE"):
        monkeypatch.delenv(f"GIVENS_{name}", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    app = typer.Typer()
    app.command()(evaluate)

    def invoke(*arguments):
        return CliRunner().invoke(app, ["--out", str(tmp_path / "out"), *map(str, arguments)], catch_exceptions=False)

    return invoke


@pytest.fixture
def run(command, upstream, tasks):
    def invoke(settings, *more):
        return command("--upstream", upstream.url, "--tasks", tasks, "--retries", 0, "--settings", settings, *more)

    return invoke


@pytest.fixture
def summary(tmp_path):
    return lambda: json.loads((tmp_path / "out" / "summary.json").read_bytes())

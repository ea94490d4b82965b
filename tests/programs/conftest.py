import pytest

from tests.programs.installing import run
from tests.programs.task import RULE


@pytest.fixture
async def project(tmp_path):
    """A git repository with one file to change, and a rule."""
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "server.py").write_text('HOST = "localhost"\n')
    (folder / "AGENTS.md").write_text(RULE)
    for command in (
        ("init", "--quiet"),
        ("config", "user.name", "Test"),
        ("config", "user.email", "test@example.com"),
        ("add", "."),
        ("commit", "--quiet", "--message", "Start"),
    ):
        await run("git", *command, project=folder)
    return folder

"""Other people's programs, each from its makers' package and kept in a cache, and a way to run one apart."""

import asyncio
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "givens-programs")
AIDER, CODEX, LLAMA_CPP = "0.86.2", "0.177.3", "9222"
_RUN_SECONDS = 300


def aider():
    folder = CACHE / f"aider-{AIDER}"
    return _installed(
        folder / "bin/aider",
        ["uv", "--no-config", "venv", "--allow-existing", "--python", sys.executable, folder],
        ["uv", "--no-config", "pip", "install", "--python", folder / "bin/python", f"aider-chat=={AIDER}"],
    )


def litellm_proxy():
    """With this checkout installed beside it. The proxy needs many packages that Givens does not."""
    folder, root = CACHE / f"litellm-{version('litellm')}", Path(__file__).parents[2]
    install = ["uv", "--no-config", "pip", "install", "--python", folder / "bin/python", "--editable", root]
    return _installed(
        folder / "bin/litellm",
        ["uv", "--no-config", "venv", "--allow-existing", "--python", sys.executable, folder],
        [
            *install,
            f"litellm[proxy]=={version('litellm')}",
            "--overrides",
            root / "tests/programs/litellm-companions.txt",
        ],
    )


def codex():
    folder = CACHE / f"codex-{CODEX}"
    install = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
    return _installed(folder / "node_modules/.bin/codex", [*install, f"@openai/codex@{CODEX}"])


def llama_server():
    folder = CACHE / f"llama.cpp-{LLAMA_CPP}"
    create = ["micromamba", "create", "--yes", "--prefix", folder, "--channel", "conda-forge"]
    return _installed(folder / "bin/llama-server", [*create, f"llama.cpp={LLAMA_CPP}=cpu*"])


def _installed(program, *commands):
    for command in () if program.exists() else commands:
        if not shutil.which(command[0]):
            pytest.skip(f"needs {command[0]}")
        subprocess.run(command, check=True)
    return program


async def run(*command, project, typed="", **variables):
    """With a home of its own, so that it sees none of the developer's keys or settings. Returns what it printed."""
    home = project.with_name("home")
    home.mkdir(exist_ok=True)
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=project,
        env={"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"} | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        async with asyncio.timeout(_RUN_SECONDS):
            printed = (await process.communicate(typed.encode()))[0].decode()
    finally:
        if process.returncode is None:
            process.terminate()
            await process.wait()
    assert process.returncode == 0, printed
    return printed

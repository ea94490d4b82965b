"""aider works through Givens, with its built-in profile, against a scripted model."""

import json
from pathlib import Path

import pytest
from aiohttp import web

from tests.programs.installing import aider, run
from tests.programs.task import CONFIRMED, FINISHED, RULE, SAID, confirmed, only_session, readings
from tests.support.upstream import completion

pytestmark = pytest.mark.programs

SETTINGS = Path(__file__).parents[2] / "examples" / "aider.model.settings.yml"
OFFLINE = (
    "--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings", "--no-detect-urls",
)  # fmt: skip


def edit(old, new):
    return f"server.py\n```python\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```"


async def test_aider_finishes_a_task_with_a_failed_edit_and_a_correction(start_proxy, upstream, project):
    proxy, metadata = await start_proxy(shape=None), project.with_name("metadata.json")
    # Without this it would download a table of models.
    known = {"max_input_tokens": 100_000, "max_output_tokens": 4000, "litellm_provider": "openai", "mode": "chat"}
    metadata.write_text(json.dumps({"openai/model": known}))
    upstream.turn_readings.extend(readings())

    async def restart_next(request, body):
        """aider waits for this commit message, so the restart falls between two of its requests."""
        await proxy.request("POST", f"{await only_session(proxy)}/restart")
        return web.json_response(completion({"role": "assistant", "content": "Change the port"}, body))

    upstream.replies.extend([
        edit("PORT = None", "PORT = 8080"),
        edit('HOST = "localhost"', 'HOST = "localhost"\nPORT = 8080'), "Add a port",
        edit("PORT = 8080", "PORT = 9090"), restart_next,
        edit("PORT = 9090", "PORT = 9090\nDEBUG = False"), "Add a flag",
    ])  # fmt: skip

    printed = await run(
        aider(), *OFFLINE, "--yes-always", "--no-pretty", "--no-fancy-input", "--no-gitignore",
        "--model", "openai/model", "--edit-format", "diff", "--openai-api-base", f"{proxy.url}/v1",
        "--model-settings-file", SETTINGS, "--model-metadata-file", metadata, "--read", "AGENTS.md", "server.py",
        project=project, typed="\n".join([*SAID, "/exit", ""]), OPENAI_API_KEY="k", LITELLM_LOCAL_MODEL_COST_MAP="True",
    )  # fmt: skip

    assert (project / "server.py").read_text() == FINISHED, printed
    session = await only_session(proxy)
    turns = (await proxy.get(f"{session}/turns"))["turns"]
    assert [turn["degraded"] for turn in turns] == [None] * 4
    assert [turn["action"] for turn in turns] == ["pass"] * 3 + ["restart"]
    assert turns[1]["reason"] == "tool_loop"
    assert await confirmed(proxy, session) == CONFIRMED

    # After the restart the model still has the rule and the file as it stands, in the roles that aider gave them.
    said = "\n".join(message["content"] for message in upstream.answered[-2]["messages"] if message["role"] == "user")
    assert [part for part in (RULE, 'HOST = "localhost"\nPORT = 9090\n```', SAID[2]) if part not in said] == []

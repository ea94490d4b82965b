"""The Codex CLI works through Givens, with its built-in profile, against a scripted model."""

import pytest

from tests.programs.installing import codex, run
from tests.programs.task import CONFIRMED, FINISHED, RULE, SAID, confirmed, only_session, readings
from tests.support.upstream import calling

pytestmark = pytest.mark.programs

CONFIG = """
model = "model"
model_provider = "givens"
check_for_update_on_startup = false
approval_policy = "never"
web_search = "disabled"
sandbox_mode = "workspace-write"

[model_providers.givens]
name = "Givens"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
http_headers = {{ X-Givens-Profile = "codex" }}
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
model_catalog_lookup = false
api_key_model_discovery = false
unbounded_connection_retries = false
"""


async def test_codex_finishes_a_task_with_a_correction_and_a_restart(start_proxy, upstream, project):
    proxy, home = await start_proxy(shape=None), project.with_name("codex")
    home.mkdir()
    (home / "config.toml").write_text(CONFIG.format(url=proxy.url))
    upstream.turn_readings.extend(readings())
    commands = iter(range(10))

    async def say(text, *shell, first=False):
        upstream.replies.extend(calling("exec_command", f"call_{next(commands)}", cmd=line) for line in shell)
        upstream.replies.append(done := f"That is step {SAID.index(text) + 1} done.")
        resume = () if first else ("resume", "--last")
        printed = await run(codex(), "exec", *resume, text, project=project, CODEX_HOME=str(home), OPENAI_API_KEY="k")
        assert done in printed

    await say(SAID[0], "cat server.py", "echo 'PORT = 8080' >> server.py", first=True)
    await say(SAID[1], "sed -i s/8080/9090/ server.py")
    session = await only_session(proxy)
    assert (await proxy.request("POST", f"{session}/restart")).status < 300
    await say(SAID[2], "echo 'DEBUG = False' >> server.py")

    assert (project / "server.py").read_text() == FINISHED
    turns = (await proxy.get(f"{await only_session(proxy)}/turns"))["turns"]
    assert [turn["action"] for turn in turns] == ["pass"] * 5 + ["restart", "pass"]
    assert [turn["degraded"] for turn in turns] == [None] * 7
    assert await confirmed(proxy, session) == CONFIRMED

    seen = "\n".join(text for _, text in upstream.context)
    assert [part for part in (RULE, str(project), SAID[2]) if part not in seen] == []
    assert upstream.context.count(("call", "exec_command")) == 4

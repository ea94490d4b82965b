"""llama.cpp's server is the upstream and the analyst. Its model is too small to judge quality by: only the path is."""

import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest

from tests.programs.installing import llama_server
from tests.support.databases import free_port

pytestmark = pytest.mark.programs

_START_SECONDS = 120


@pytest.fixture(scope="module")
def llama_url():
    model = pytest.importorskip("tests.programs.gguf_model", reason="needs the `local` extra").gguf_model()
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1", "--threads", "1"]
    with subprocess.Popen([llama_server(), "--model", model, "--alias", "model", "--offline", *options]) as server:
        try:
            _wait_for(f"http://127.0.0.1:{port}/health", server)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _wait_for(url, server):
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urlopen(url, timeout=5):
            return
        time.sleep(0.2)
    pytest.fail("llama-server did not start.")


@pytest.mark.parametrize("style", ["questions", "json"])
async def test_a_conversation_is_read_streamed_and_restarted(start_proxy, llama_url, style):
    proxy = await start_proxy(
        upstream=llama_url, analyst_model="model", analyst_style=style, analyst_timeout=200, policy={"gate": "off"}
    )
    chat = proxy.conversation(max_tokens=20, temperature=0)
    first = await chat.say("What is the capital of France?")
    assert "Paris" in first.text

    assert (await proxy.request("POST", f"{chat.path}/restart")).status < 300
    second = await chat.say("Answer in one sentence.", stream=True)
    assert second.decision[0] == "restart"
    assert second.text
    quotes = [item["source"]["quote"] for item in (await chat.ledger())["confirmed"]]
    assert quotes == ["What is the capital of France?", "Answer in one sentence."]
    # A model of this size can fill in a form wrongly, but the server must have taken the request for one.
    assert {first.degraded, second.degraded} <= ({None} if style == "questions" else {None, "analyst_invalid"})
    turns = (await proxy.get(f"{chat.path}/turns"))["turns"]
    assert turns[0]["tokens"]["analyst"] > 0

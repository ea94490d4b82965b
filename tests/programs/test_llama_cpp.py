"""llama.cpp's server is the upstream and the analyst. Its model is too small to judge quality by: only the path is."""

import json
import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest

from givens.llm.analyst.client import AnalystClient
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.service.errors import AnalystError
from givens.service.ports import Call
from givens.settings import load_settings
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


async def test_a_conversation_is_read_streamed_and_restarted(start_proxy, llama_url):
    proxy = await start_proxy(
        upstream=llama_url,
        analyst_model="model",
        analyst_style="questions",
        analyst_timeout=200,
        policy={"gate": "off"},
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
    assert (first.degraded, second.degraded) == (None, None)
    turns = (await proxy.get(f"{chat.path}/turns"))["turns"]
    assert turns[0]["tokens"]["analyst"] > 0


@pytest.fixture
async def client(llama_url):
    relay = Relay(load_settings(upstream=llama_url))
    yield AnalystClient(Completions(relay), None)
    await relay.close()


async def test_the_analyst_gets_json_when_it_asks_for_it(client):
    """The model cannot fill in the real form, so it is given a smaller one."""
    messages = [
        {"role": "user", "content": "Give the capital of Norway as JSON."},
        {"role": "assistant", "content": '{"capital": "Oslo"}'},
        {"role": "user", "content": "Give the capital of France as JSON."},
    ]
    choice = await client.ask(messages, Call("s", "model"), 20, json_object=True)
    assert json.loads(choice["message"]["content"]) == {"capital": "Paris"}


async def test_a_prompt_past_the_window_is_told_what_to_set(client):
    with pytest.raises(AnalystError):
        await client.ask([{"role": "user", "content": "word " * 5000}], Call("s", "model"), 20)
    assert "--ctx-size" in client.advice["model", "analyst_window_too_small"]

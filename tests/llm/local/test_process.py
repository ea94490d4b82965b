"""Starting the server as a user does, with a stand-in for Hugging Face and empty caches."""

import hashlib
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from openai import APIConnectionError, OpenAI

from givens.llm.local import LocalModelError, local_upstream


class Hub(HTTPServer):
    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.root = root
        self.requests = 0


class HubHandler(BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self) -> bytes:
        self.server.requests += 1
        file = self.server.root / self.path.lstrip("/").replace("/resolve/main", "")
        content = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if content else 404)
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound" if file.parent.is_dir() else "RepoNotFound")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self) -> None:
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(autouse=True)
def hub(toy_checkpoint: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Hub]:
    with Hub(tmp_path / "hub") as hub:
        shutil.copytree(toy_checkpoint, hub.root / "acme/toy")
        shutil.copytree(toy_checkpoint, hub.root / "acme/other")
        (hub.root / "acme/other/config.json").write_text('{"model_type": "gpt2"}')
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_PROGRESS_BARS", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.shutdown()


def start_in_a_terminal(model: str) -> str:
    """Start and stop a server from another program, and return what its user sees."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    program = f"from givens.llm.local import local_upstream\nwith local_upstream({model!r}): pass"
    shown = b""
    with subprocess.Popen([sys.executable, "-c", program], stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # How Linux ends a terminal's output.
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode()


def test_the_first_start_shows_a_progress_bar_and_the_next_needs_no_network(hub: Hub) -> None:
    assert re.search(r"model\.safetensors: +100%\|", start_in_a_terminal("acme/toy"))

    hub.requests = 0
    with local_upstream("acme/toy") as url, OpenAI(base_url=url, api_key="unused") as client:
        assert client.models.list().data[0].id == "acme/toy"
    assert hub.requests == 0
    with OpenAI(base_url=url, api_key="unused", max_retries=0) as client, pytest.raises(APIConnectionError):
        client.models.list()


def test_a_model_in_shards_is_fetched_and_calls_the_tool_that_it_must(hub: Hub, toy_smollm3: Path) -> None:
    shutil.copytree(toy_smollm3, hub.root / "acme/toy3")
    parameters = {
        "$defs": {"City": {"const": "Oslo"}},
        "properties": {"city": {"$ref": "#/$defs/City"}},
        "required": ["city"],
        "additionalProperties": False,
    }
    tools = [{"type": "function", "function": {"name": name, "parameters": parameters}} for name in ("time", "rain")]
    choice = {"type": "function", "function": {"name": "rain"}}
    asked = {"model": "toy", "messages": [{"role": "user", "content": "Hi"}], "tools": tools, "tool_choice": choice}
    # At temperature 0, random weights can choose white space for ever.
    asked |= {"temperature": 1, "seed": 0}

    with local_upstream("acme/toy3") as url, OpenAI(base_url=url, api_key="unused") as client:
        whole = client.chat.completions.create(**asked)
        with client.chat.completions.stream(**asked) as stream:
            streamed = stream.get_final_completion()

    for [reply] in (whole.choices, streamed.choices):
        [call] = reply.message.tool_calls
        assert (call.function.name, call.function.arguments) == ("rain", '{"city": "Oslo"}')
        assert (reply.message.content, reply.finish_reason) == (None, "tool_calls")


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        ("not a name", "'not a name' is not a Hugging Face model name, which looks like owner/name."),
        ("acme/missing", "Hugging Face has no public model named acme/missing."),
        ("acme/other", "acme/other is not supported: only SmolLM2 and SmolLM3 models run locally."),
    ],
)
def test_a_bad_model_gives_one_sentence(model: str, sentence: str, capfd: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(LocalModelError) as failure, local_upstream(model):
        pass
    assert str(failure.value) == sentence
    assert capfd.readouterr().err == ""

"""The Vercel AI SDK, in Node.js."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.clients.support import SYSTEM, play

FOLDER = Path(__file__).with_name("vercel")
pytestmark = [pytest.mark.node, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")]


@pytest.fixture(scope="module")
def node():
    if not (FOLDER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=FOLDER, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", "chat.mjs"], cwd=FOLDER, **pipes) as process:
        yield process
        process.kill()


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("way", ["responses", "chat", "messages"])
async def test_block_restart_pass_and_a_tool_loop(proxy, node, way, stream):
    def tell(**command):
        print(json.dumps(command), file=node.stdin, flush=True)

    async def reply_to(text):
        tell(say=text)
        return json.loads(await asyncio.to_thread(node.stdout.readline))

    async def begin(with_tool):
        tell(begin={"url": proxy.url, "way": way, "stream": stream, "withTool": with_tool, "system": SYSTEM})
        return reply_to

    await play(proxy, begin)

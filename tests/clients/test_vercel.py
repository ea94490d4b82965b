"""The Vercel AI SDK, in Node.js."""

import asyncio
import json
import subprocess

import pytest

from tests.clients.support import FOLDER, SYSTEM, install_node_packages, play

pytestmark = pytest.mark.node


@pytest.fixture(scope="module")
def node():
    install_node_packages()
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

"""The conversations of tests/support/stories.py, for clients that keep the history and run the tools themselves."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.stories import block_restart_pass
from tests.support.upstream import calling, turn

SYSTEM = "Be brief."
FOLDER = Path(__file__).with_name("vercel")


def install_node_packages():
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm")
    if not (FOLDER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=FOLDER, check=True)


def book(city: str) -> str:
    """Book a room."""
    return f"Room 12 in {city}"


class User:
    """`reply_to` is an async function from the user's text to the assistant's. No session id is sent."""

    def __init__(self, proxy, reply_to):
        self._proxy, self._reply_to = proxy, reply_to
        self.decisions = []

    @property
    def decision(self):
        return self.decisions[-1]

    async def say(self, text, reading=None, *replies):
        upstream = self._proxy.upstream
        upstream.turn_readings.extend([] if reading is None else [reading])
        upstream.replies.extend(replies)
        said = await self._reply_to(text)
        latest, *_ = (await self._proxy.get("/api/sessions"))["sessions"]
        turns = (await self._proxy.get(f"/api/sessions/{latest['id']}/turns"))["turns"]
        self.decisions = [(turn["action"], turn["reason"]) for turn in turns]
        return said


async def play(proxy, begin):
    """`begin` takes whether the assistant has the tool, and returns a `reply_to` for a new conversation."""
    upstream, user = proxy.upstream, User(proxy, await begin(False))
    await block_restart_pass(user, upstream)
    assert len(user.decisions) == 4

    user = User(proxy, await begin(True))
    assert await user.say("Book a room in Oslo.", turn("goal"), calling("book", city="Oslo"), "Booked.") == "Booked."
    await user.say("/restart")
    assert user.decisions == [("pass", "none"), ("pass", "tool_loop"), ("restart", "requested")]
    assert upstream.context[2:4] == [("call", "book"), ("tool", "Room 12 in Oslo")]

import asyncio
import json
from inspect import isawaitable

from aiohttp import web

from tests.support.upstream import completion

HELLO = {"model": "model", "messages": [{"role": "user", "content": "Hello there."}]}
CHAT = "/v1/chat/completions"


def bearer(key, **more):
    return {"Authorization": f"Bearer {key}"} | {name.replace("_", "-"): value for name, value in more.items()}


async def until(condition):
    async with asyncio.timeout(20):
        while not (await met if isawaitable(met := condition()) else met):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


class Held:
    """A scripted text, or reading of a turn, that waits until the test releases it."""

    def __init__(self, text):
        self._text, self.released, self.asked, self.cancelled = text, asyncio.Event(), False, False

    async def answer(self, _, body):
        self.asked = True
        try:
            await self.released.wait()
        except asyncio.CancelledError:
            self.cancelled = True
            raise
        text = self._text
        if callable(text):
            text = json.dumps(text(json.loads(body["messages"][-1]["content"])))
        return web.json_response(completion({"role": "assistant", "content": text}, body))

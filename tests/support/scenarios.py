import asyncio
import json
from functools import partial

import pytest

from tests.support.proxy import Conversation
from tests.support.upstream import id_in


class ReplyReadings(dict):
    """The analyst's reading of each reply, by the reply's text: a form, or a function of `id_of` that makes one.

    Replies are read in the background, so a queue would not do.
    """

    def __bool__(self):
        return True

    def popleft(self):
        return self._read

    def _read(self, shown):
        form = self.get(shown["reply"], {})
        return form(partial(id_in, shown)) if callable(form) else form


class Paced(Conversation):
    async def send(self, *arguments, **options):
        heard = await super().send(*arguments, **options)
        if heard.decision[0] in ("pass", "restart"):
            await self.until_read()
        return heard

    async def until_read(self):
        for _ in range(1000):
            if await self._has_been_read():
                return
            await asyncio.sleep(0.02)
        pytest.fail("The last turn was never read.")

    async def turns(self):
        return (await self.proxy.get(f"{self.path}/turns"))["turns"]

    async def shape(self):
        return (await self.ledger())["shape"]

    async def _has_been_read(self):
        last = (await self.turns())[-1]
        # A reply that was read only in part has no verdict.
        if len(self.messages[-1]["content"] or "") > 8000:
            return "reply" in json.loads(self.proxy.upstream.analysed[-1]["messages"][-1]["content"])
        return last["breaches"] is not None or last["degraded"] or not self.messages[-1]["content"]


@pytest.fixture
def readings(upstream):
    upstream.reply_readings = ReplyReadings()
    return upstream.reply_readings


@pytest.fixture
def chat(proxy):
    return proxy.conversation()


FIXED = {"shape": "problem"}
"""A policy under which a goal stays a problem through revisions and tool calls."""


@pytest.fixture
async def fixed(start_proxy):
    return (await start_proxy(policy=FIXED)).conversation()


@pytest.fixture
async def talk(start_proxy):
    """A dialogue, unless a reading names a shape. Each turn is read before the next, as a person's pause allows."""
    return Paced(await start_proxy(shape=None), "chat", None, {}, {})


@pytest.fixture
def seen(upstream):
    """The prompt that the answering model saw last, as one text."""
    return lambda: "\n".join(f"[{message['role']}] {message['content']}" for message in upstream.prompt)

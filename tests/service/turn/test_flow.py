"""A stream that is held stays alive."""

import asyncio

import pytest
from aiohttp import web

from givens.formats import bridge
from givens.service.turn import flow
from tests.support.operations import Held
from tests.support.requests import PATHS, TOOLS, asking
from tests.support.upstream import CHAT, calling


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    for module in (flow, bridge):
        monkeypatch.setattr(module, "KEEP_ALIVE_SECONDS", 0.01)


async def heard_while_waiting(proxy, path, released):
    """Sets `released` only on hearing a keep-alive."""
    body = asking(path, "Book a hotel in Norway.", stream=True, tools=TOOLS[path])
    async with asyncio.timeout(20), proxy.http.post(f"{proxy.url}/v1/{path}", json=body) as response:
        before = await response.content.readuntil(b": keep-alive\n\n")
        released.set()
        return before, await response.read()


@pytest.mark.parametrize(
    ("path", "spoken"), [*((path, path) for path in PATHS), ("responses", CHAT), ("messages", CHAT)]
)
async def test_while_the_model_writes_a_call(proxy, upstream, path, spoken):
    upstream.speaks, released = {spoken, CHAT}, asyncio.Event()

    async def slowly(request, body):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        events = upstream.events(spoken, calling("book", city="Norway"), body)
        await response.write(b"".join(events[:-1]))
        while not released.is_set():
            await response.write(b": ping\n\n")
            await asyncio.sleep(0.02)
        await response.write(events[-1])
        return response

    upstream.replies.append(slowly)
    before, after = await heard_while_waiting(proxy, path, released)
    assert (b"call_1" in before, b"call_1" in after) == (False, True)


@pytest.mark.parametrize("path", PATHS)
async def test_while_the_analyst_judges_a_call(proxy, upstream, path):
    upstream.replies.append(calling("book", city="Oslo"))
    upstream.call_readings.append((reading := Held('{"invented": []}')).answer)
    before, after = await heard_while_waiting(proxy, path, reading.released)
    assert (reading.asked, b"call_1" in before, b"call_1" in after) == (True, False, True)

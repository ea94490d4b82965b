"""Raw requests in each wire format, and scripted ways for the upstream to answer them."""

import asyncio

from aiohttp import web

from tests.support.speakers import SPEAKERS
from tests.support.upstream import CHAT

PATHS = (CHAT, "responses", "messages")
TOOLS = {speaker.path: [speaker.tool] for speaker in SPEAKERS.values()}


def asking(path, text="Book a room in Oslo.", /, **fields):
    said = [{"role": "user", "content": text}]
    own = {"responses": {"input": said}, "messages": {"messages": said, "max_tokens": 9}}.get(path, {"messages": said})
    return {"model": "model"} | own | fields


def dripping(chunks, then=None, headers=None):
    """Sends each chunk on its own. `then` is awaited before the stream ends."""

    async def respond(request, body=None):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"} | (headers or {}))
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(0)
        if then:
            await then(request)
        return response

    return respond


async def drop_connection(request):
    request.transport.close()


def failing(status, headers=None, message="No."):
    async def respond(request, body=None):
        return web.json_response({"error": {"message": message}}, status=status, headers=headers)

    return respond


async def turns_of(proxy, count, session="chat"):
    """Waits for them, since some are written after the response has ended."""
    async with asyncio.timeout(10):
        while True:
            answer = await proxy.request("GET", f"/api/sessions/{session}/turns")
            if answer.status == 200 and len(answer.json["turns"]) >= count:
                return answer.json["turns"]
            await asyncio.sleep(0.02)


def mutated(value, chance, rate=0.06):
    """JSON with some values replaced by others of any type, and some fields left out."""
    if chance.random() < rate:
        return chance.choice([None, 0, -1, True, "", "x", [], {}, [[]], [{}], {"type": []}, [None]])
    if isinstance(value, dict):
        return {name: mutated(inner, chance, rate) for name, inner in value.items() if chance.random() > rate / 2}
    return [mutated(inner, chance, rate) for inner in value] if isinstance(value, list) else value

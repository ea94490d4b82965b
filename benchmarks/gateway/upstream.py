"""An upstream that answers at once, unless the model's name asks for a wait. It also plays the analyst.

`model@0.5` waits half a second. `drip@30` streams for thirty seconds, a token every two. A request can also
bring the reply that it wants, as JSON in `metadata.reply`.
"""

import asyncio
import sys

import orjson
import uvloop
from aiohttp import web

from tests.support.upstream import completion, events, turn

REPLY = {"role": "assistant", "content": "Here is the plan that you asked for, with each step and its cost. " * 4}
_READINGS = {
    "Plan": turn("goal", goal="new", shape="dialogue"),
    "Solve": turn("goal", goal="new", shape="problem"),
    "Also": turn("condition"),
    "Sorry,": turn("condition", corrects=[("keep the whole trip", "*", "")]),
    "Thanks": turn("remark", wants="talk"),
}


def reading(body: dict) -> dict:
    """The first word of a benchmark's message says what it is."""
    shown = orjson.loads(body["messages"][-1]["content"])
    if "arguments" in shown:
        return {"invented": []}
    if "segments" not in shown:
        return {"kind": "attempt"}
    word = [*shown["segments"].values()][-1].split()[0]
    return _READINGS.get(word, _READINGS["Thanks"])(shown)


async def answer(request: web.BaseRequest) -> web.StreamResponse:
    if request.method != "POST":
        return web.Response()
    body = orjson.loads(await request.content.read())
    name, _, seconds = body["model"].partition("@")
    if name == "drip":
        return await drip(request, body, int(seconds))
    if seconds:
        await asyncio.sleep(float(seconds))
    message = {"role": "assistant", "content": orjson.dumps(reading(body)).decode()} if name == "analyst" else REPLY
    if wanted := body.get("metadata", {}).get("reply"):
        message = orjson.loads(wanted)
    if body.get("stream"):
        return web.Response(body=b"".join(events(message, body)), content_type="text/event-stream")
    return web.Response(body=orjson.dumps(completion(message, body)), content_type="application/json")


async def drip(request: web.BaseRequest, body: dict, seconds: int) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event in events({"content": "word " * (seconds // 2)}, body):
        await response.write(event)
        await asyncio.sleep(2 if b"word" in event else 0)
    return response


async def main(port: int) -> None:
    runner = web.ServerRunner(web.Server(answer, access_log=None, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))

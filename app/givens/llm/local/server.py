"""The HTTP routes."""

import json
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from givens.llm.local.completion import Completion
from givens.llm.local.engine import Engine
from givens.llm.local.errors import EngineError, LocalModelError, RequestError
from givens.llm.local.request import parse_request
from givens.llm.local.text import Codec

HOST = "127.0.0.1"
# Far more than the window holds, so that a long prompt is told about the window and not about its size in bytes.
MAX_BODY_BYTES = 16 * 2**20


async def serve(model: str, folder: Path, *, port: int, cache_gb: int, on_ready: Callable[[str], None]) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise LocalModelError(f"Could not listen on port {port}: {error.strerror}.") from error
    codec, engine = Codec(folder), Engine(folder, cache_gb)
    # Cancelling the handler of a client that hung up is what cancels its job.
    runner = web.AppRunner(create_app(model, codec, engine), handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        on_ready(f"http://{HOST}:{listener.getsockname()[1]}/v1")
        await engine.run()
    finally:
        await runner.cleanup()


def create_app(model: str, codec: Codec, engine: Engine) -> web.Application:
    async def models(_: web.Request) -> web.Response:
        entry = {"id": model, "object": "model", "created": 0, "owned_by": "local"}
        return web.json_response({"object": "list", "data": [entry]})

    async def chat(http: web.Request) -> web.StreamResponse:
        try:
            request = parse_request(await http.read())
            completion = Completion(request, model, codec, engine.architecture)
            with engine.running(completion.job):
                if request.stream:
                    return await _stream(http, completion.chunks())
                return web.json_response(await completion.whole())
        except (RequestError, EngineError) as error:
            return web.json_response(_error_body(error), status=400 if isinstance(error, RequestError) else 500)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", chat)])
    return app


async def _stream(http: web.Request, chunks: AsyncIterator[dict[str, Any]]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})

    async def send(data: str) -> None:
        await response.write(f"data: {data}\n\n".encode())

    first = await anext(chunks)
    with suppress(ConnectionResetError):
        await response.prepare(http)
        await send(json.dumps(first))
        try:
            async for chunk in chunks:
                await send(json.dumps(chunk))
        except EngineError as error:
            await send(json.dumps(_error_body(error)))
        else:
            await send("[DONE]")
    return response


def _error_body(error: RequestError | EngineError) -> dict[str, Any]:
    if isinstance(error, RequestError):
        details = {"type": "invalid_request_error", "param": error.param, "code": error.code}
    else:
        details = {"type": "server_error", "param": None, "code": None}
    return {"error": {"message": str(error), **details}}

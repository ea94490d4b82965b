"""An intake page: a chat on one side, and the fields that it fills in on the other.

    givens serve --upstream URL                        # in one terminal
    python examples/intake/app.py MODEL                # in another; then open http://127.0.0.1:8500

GIVENS_URL names another proxy. If that has access keys, put an admin key in GIVENS_ACCESS_KEY. The key stays here: the
browser gets only a token for its own session. OPENAI_API_KEY is the provider's key, if the proxy has none.
"""

import os
import secrets
import sys
from datetime import date
from pathlib import Path
from typing import Literal

import aiohttp
from aiohttp import web
from cachetools import TTLCache
from pydantic import BaseModel, Field

SYSTEM = {"role": "system", "content": "You take bookings for a restaurant. Confirm the details in one sentence."}
SECONDS = 1800


class Booking(BaseModel):
    guests: int = Field(description="For how many people?", ge=1, le=12)
    day: date = Field(description="On which day?")
    seating: Literal["indoors", "terrace"] = Field(description="Indoors or on the terrace?")
    allergies: str | None = Field(None, description="Are there any allergies?")


def create_app(proxy: str, model: str) -> web.Application:
    chats = TTLCache(10_000, SECONDS)
    keys = {
        "X-Givens-Key": os.environ.get("GIVENS_ACCESS_KEY"),
        "X-Givens-Provider-Key": os.environ.get("OPENAI_API_KEY"),
    }

    async def call(method: str, path: str, body: dict, session: str) -> dict:
        headers = {name: key for name, key in keys.items() if key} | {"X-Session-Id": session}
        async with aiohttp.request(method, proxy + path, json=body, headers=headers) as response:
            answer = await response.json()
        if not response.ok:
            raise web.HTTPBadGateway(text=answer["error"]["message"])
        return answer

    async def start(request: web.Request) -> web.Response:
        session = f"intake-{secrets.token_hex(8)}"
        path = f"/api/sessions/{session}"
        await call("PUT", path, {"timezone": (await request.json())["timezone"]}, session)
        await call("PUT", f"{path}/fields", Booking.model_json_schema(), session)
        token = (await call("POST", f"{path}/tokens", {"role": "edit", "seconds": SECONDS}, session))["token"]
        chats[token] = session, [SYSTEM]
        return web.json_response({"api": proxy + path, "token": token})

    async def chat(request: web.Request) -> web.Response:
        asked = await request.json()
        if asked["token"] not in chats:
            raise web.HTTPUnauthorized(text="This chat has expired. Reload the page.")
        session, messages = chats[asked["token"]]
        said = {"role": "user", "content": asked["text"]}
        completion = await call(
            "POST", "/v1/chat/completions", {"model": model, "messages": [*messages, said]}, session
        )
        reply = completion["choices"][0]["message"]["content"]
        messages += [said, {"role": "assistant", "content": reply}]
        return web.Response(text=reply)

    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_name("index.html"))

    app = web.Application()
    app.add_routes([web.get("/", page), web.post("/start", start), web.post("/chat", chat)])
    return app


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    app = create_app(os.environ.get("GIVENS_URL", "http://127.0.0.1:8400"), sys.argv[1])
    web.run_app(app, host="127.0.0.1", port=8500)

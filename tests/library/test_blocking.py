import asyncio
import subprocess
import sys

import pytest
from aiohttp import web

import givens
from tests.support.library import user

PROGRAM = """
import asyncio, os, sys, givens
assert "pydantic" not in sys.modules
settings = {"upstream": sys.argv[1], "analyst_model": "analyst", "database": sys.argv[2]}
asked = {"model": "model", "messages": [{"role": "user", "content": "Plan a trip."}]}
g = givens.Givens(**settings)

def in_a_child():
    sys.stdout.flush()
    if os.fork() == 0:
        try:
            print(g.complete(**asked).choices[0].message.content)
        except RuntimeError as error:
            print(error)
        sys.exit()
    os.wait()

in_a_child()
print(g.complete(**asked, session="trip").choices[0].message.content)
print(g.session("trip").ledger().confirmed[0].text)
in_a_child()

twin = givens.AsyncGivens(**settings)
async def first_chunk():
    async for chunk in await twin.complete(**asked, stream=True):
        return chunk.object
print(asyncio.run(first_chunk()), asyncio.run(first_chunk()))

left_open = g.complete(**asked, stream=True)
assert not {"fastapi", "starlette", "uvicorn"} & set(sys.modules)
assert not sys.modules["structlog"].is_configured()
"""


async def test_a_program_can_fork_and_change_its_loop_and_need_close_nothing(library_settings):
    arguments = [PROGRAM, library_settings["upstream"], library_settings["database"]]
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", *arguments]
    ran = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=120)
    assert (ran.stderr, ran.returncode) == ("", 0)
    assert ran.stdout.splitlines() == [
        "Reply 1",
        "Reply 2",
        "Plan a trip.",
        "This Givens was used before the process forked. Make a new one.",
        "chat.completion.chunk chat.completion.chunk",
    ]


async def test_breaking_out_of_a_stream_cancels_the_models_call(library_settings, upstream):
    cancelled = asyncio.Event()

    async def endless(request, _):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'data: {"choices": [{"index": 0, "delta": {"content": "One"}}]}\n\n')
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    def first_words():
        return next(g.complete(model="model", messages=[user("Count.")], stream=True)).choices[0].delta.content

    upstream.replies.append(endless)
    g = givens.Givens(**library_settings)
    assert await asyncio.to_thread(first_words) == "One"
    await asyncio.wait_for(cancelled.wait(), 10)
    await asyncio.to_thread(g.close)


async def test_threads_share_one(library_settings):
    g = givens.Givens(**library_settings)

    def talk(name):
        with g.complete(model="model", messages=[user(f"I am {name}.")], session=name, stream=True) as stream:
            text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
        return text[:5], [item.text for item in g.session(name).ledger().confirmed]

    heard = await asyncio.gather(*(asyncio.to_thread(talk, name) for name in "abcd"))
    await asyncio.to_thread(g.close)
    assert heard == [("Reply", [f"I am {name}."]) for name in "abcd"]


async def test_it_can_be_called_from_a_running_event_loop_until_it_is_closed(library_settings):
    with givens.Givens(**library_settings) as g:
        g.session("s").create()
        assert g.session("s").add("Answer in German.").status == "confirmed"
    g.close()
    with pytest.raises(RuntimeError, match="closed"):
        g.session("s").ledger()

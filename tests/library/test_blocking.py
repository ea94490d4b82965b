import asyncio
import subprocess
import sys

import pytest

import givens
from tests.support.library import user

PROGRAM = """
import sys, givens
assert "pydantic" not in sys.modules
g = givens.Givens(upstream=sys.argv[1], analyst_model="analyst", database=sys.argv[2])
messages = [{"role": "user", "content": "Plan a trip."}]
print(g.complete(model="model", messages=messages, session="trip").choices[0].message.content)
print(g.session("trip").ledger().confirmed[0].text)
assert not {"fastapi", "starlette", "uvicorn"} & set(sys.modules)
"""


async def test_a_program_needs_no_web_framework_and_need_not_close_it(library_settings):
    command = [sys.executable, "-c", PROGRAM, library_settings["upstream"], library_settings["database"]]
    ran = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=120)
    assert (ran.stdout, ran.stderr, ran.returncode) == ("Reply 1\nPlan a trip.\n", "", 0)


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

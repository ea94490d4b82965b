"""The export, and pages of turns, for sessions whose prompts repeat each other."""

import json
import random
from functools import partial

from tests.support.exports import expanded
from tests.support.traffic import eventually, settle, shadowed, trip
from tests.support.upstream import calling

TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


async def both_ways(proxy, path):
    """None if a late reading came between them."""
    turns, export, events, again = [
        await proxy.get(f"{path}/{part}") for part in ("turns", "export", "events", "turns")
    ]
    return (export, turns | events) if turns == again else None


async def loop(proxy, steps):
    chat = proxy.conversation("loop", system="Read with care.", tools=TOOLS)
    await chat.say("Read every page.", reply=calling("read", "c0"))
    for step in range(steps):
        page = f"Page {step}: " + random.Random(step).randbytes(2500).hex()
        await chat.tool_result(page, f"c{step}", calling("read", f"c{step + 1}") | {"refusal": None})
    return chat


async def test_the_export_says_what_the_turns_and_events_do(stored_proxy):
    chat = await trip(stored_proxy, system="Be brief.")
    chat.messages.pop()
    await chat.send()
    await settle(chat)
    for path in (chat.path, (await shadowed(stored_proxy)).path):
        two, one = await eventually(partial(both_ways, stored_proxy, path))
        assert [turn["earlier"] for turn in one["turns"] if turn["earlier"]] or path != chat.path
        assert expanded(two) == one["turns"]
        for new, old in zip(two["events"], one["events"], strict=True):
            said = [message for start, end in new.get("messages", ()) for message in two["messages"][start:end]]
            assert said == old.get("messages", [])
    assert (await stored_proxy.request("GET", f"{chat.path}/export?version=1")).status == 422


async def test_a_tool_loop_exports_each_message_once_and_its_turns_come_in_pages(proxy, monkeypatch):
    chat = await loop(proxy, 20)
    body = (await proxy.request("GET", f"{chat.path}/export?version=2")).body
    export = json.loads(body)
    assert body.count(b"Page 7: ") == body.count(b'"id":"c7"') == 1
    assert len(body) < 2 * len(json.dumps(chat.messages))
    assert export["turns"][-1]["received"] == [[0, len(chat.messages) - 1]]
    assert export["options"][export["turns"][-1]["options"]]["tools"] == TOOLS

    monkeypatch.setattr("givens.web.api.turns._PAGE_BYTES", 500_000)
    whole, pages = await proxy.get(f"{chat.path}/turns?limit=250"), [await proxy.get(f"{chat.path}/turns")]
    while pages[-1]["next"]:
        pages.append(await proxy.get(f"{chat.path}/turns?after={pages[-1]['next']}"))
    assert (len(pages) > 2, len(whole["turns"]), whole["next"]) == (True, 21, None)
    assert [turn for page in pages for turn in page["turns"]] == whole["turns"]
    assert whole["turns"][-1]["prompt"] == chat.messages[:-1]

"""Turns that need no analyst."""

import json

from tests.support.upstream import calling, turn

TOOLS = [{"type": "function", "function": {"name": "time", "parameters": {"type": "object"}}}]


def turns_read(upstream):
    return sum("segments" in json.loads(body["messages"][-1]["content"]) for body in upstream.analysed)


async def test_a_tool_result_a_repeat_and_a_bare_command_are_not_read(proxy, upstream):
    chat = proxy.conversation(tools=TOOLS)
    await chat.say("What time is it?", turn("goal"), calling("time"))
    chat.messages.pop()
    await chat.send(reply=calling("time"))
    await chat.tool_result("Noon")
    await chat.say("/ledger")
    assert turns_read(upstream) == 1

"""Calls of type `custom`, which carry one text in place of arguments."""

import pytest

from tests.support.upstream import turn

TOOLS = [{"type": "custom", "custom": {"name": "refund", "description": "Takes an order's id."}}]


def calling(text):
    call = {"id": "call_1", "type": "custom", "custom": {"name": "refund", "input": text}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize(
    ("text", "question"),
    [("A-17", None), ("A-99", "input: A-99?"), ('{"id": "A-17"}', None), ('{"id": 9}', "id: 9?")],
)
async def test_strict_holds_an_input_that_came_from_nowhere(start_proxy, text, question):
    chat = (await start_proxy(policy={"tools": {"refund": "strict"}, "repair": "off"})).conversation(tools=TOOLS)
    heard = await chat.say("Refund order A-17.", turn("goal"), calling(text))
    assert ("tool_calls" in heard.message) == (question is None)
    assert question is None or heard.text.endswith(question)


@pytest.mark.parametrize("invented", [[], [0]])
async def test_check_asks_the_analyst_about_an_input(proxy, upstream, invented):
    upstream.call_readings.append({"invented": invented})
    heard = await proxy.conversation(tools=TOOLS).say("Refund my order.", turn("goal"), calling("A-99"))
    assert ("tool_calls" in heard.message) == (not invented)


async def test_a_declared_prerequisite_holds_a_custom_call(start_proxy):
    policy = {"tools": {"refund": "strict"}, "prerequisites": [{"name": "reason", "question": "Why?"}]}
    chat = (await start_proxy(policy=policy)).conversation(tools=TOOLS)
    heard = await chat.say("Has A-17 been sent?", turn("remark", wants="talk"), calling("A-17"))
    assert ("tool_calls" in heard.message, heard.text.splitlines()[-1]) == (False, "- Why?")


async def test_a_fault_in_the_check_lets_a_call_pass_and_marks_it(chat, monkeypatch):
    monkeypatch.setattr("givens.core.gate.tool_calls.Inspector.doubts", lambda *_: 1 / 0)
    heard = await chat.say("Refund my order.", turn("goal"), calling("A-17"), tools=TOOLS)
    assert (len(heard.message["tool_calls"]), heard.degraded) == (1, "internal")

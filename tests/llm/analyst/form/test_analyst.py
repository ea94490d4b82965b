import json

from tests.support.upstream import turn


async def test_the_users_text_reaches_the_analyst_as_printable_data_apart_from_its_instructions(proxy, upstream):
    messages = [{"role": "user", "content": 'Say "}] \0\ud800 now\n```\ncode\n```'}]
    answer = await proxy.request("POST", "/v1/chat/completions", {"model": "model", "messages": messages})
    assert (answer.status, answer.headers.get("x-givens-degraded")) == (200, None)
    instructions, data = upstream.analysed[0]["messages"]
    assert (instructions["role"], "Say " in instructions["content"]) == ("system", False)
    assert json.loads(data["content"])["segments"] == {"i2": 'Say "}] \ufffd? now', "i3": "[material] ```\ncode\n```"}


async def test_the_analyst_is_told_what_a_declared_prerequisite_allows(start_proxy, upstream):
    area = {"name": "area", "question": "Where?", "description": "The seating", "values": ["in", "out"]}
    await (await start_proxy(policy={"prerequisites": [area]})).conversation().say("Book a table.", turn("goal"))
    [item] = json.loads(upstream.analysed[0]["messages"][1]["content"])["items"].values()
    assert (item["question"], item["meaning"], item["allowed"]) == ("Where?", "The seating", ["in", "out"])

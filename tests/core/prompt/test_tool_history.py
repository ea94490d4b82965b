"""Calls that the provider runs itself have happened too, so a restart keeps them."""

import pytest
from aiohttp import web

from tests.support.speakers import ChainedSpeaker, MessagesSpeaker, ResponsesSpeaker
from tests.support.upstream import turn

ITEM = {"type": "mcp_call", "id": "mcp_1", "server_label": "inn", "name": "book", "arguments": '{"city":"Oslo"}'}
PAGE = {"type": "web_search_result", "url": "https://inn.example", "title": "Inn", "encrypted_content": "sealed"}
BLOCKS = [
    {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "Oslo"}},
    {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [PAGE]},
]
CALLS = {
    "responses": '[book({"city":"Oslo"}) → Room 12]',
    "messages": '[web_search({"query":"Oslo"}) → https://inn.example]',
}


def booking(upstream, text):
    async def respond(request, body):
        name = request.path.removeprefix("/v1/")
        whole = upstream.formats[name].whole({"role": "assistant", "content": text}, body)
        if name == "messages":
            whole["content"][:0] = BLOCKS
        else:
            whole["output"].insert(0, ITEM | {"output": "Room 12"})
        return web.json_response(whole)

    return respond


@pytest.mark.parametrize("speaker", [ResponsesSpeaker, ChainedSpeaker, MessagesSpeaker])
async def test_a_restart_keeps_the_call_and_its_report(fixed, upstream, speaker):
    user = speaker(fixed.proxy)
    upstream.reply_readings.extend(["nonsense"] * 4)
    await user.say("Book a room in Oslo.", turn("goal"), booking(upstream, "Booked."))
    await user.say("I need a cot too.", turn("condition"))

    assert user.decision == ("restart", "new_condition")
    assert upstream.context[-2] == ("assistant", f"{CALLS[speaker.path]}\n\nBooked.")
    assert "Do not repeat them." in upstream.context[-1][1]


@pytest.mark.parametrize("speaker", [ResponsesSpeaker, MessagesSpeaker])
async def test_an_answer_worked_out_from_the_call_goes_stale_and_the_call_stays(fixed, upstream, speaker):
    user = speaker(fixed.proxy)
    await user.say("Find a room in Oslo.", turn("goal"), booking(upstream, "Try the inn."))
    await user.say("No, Bergen.", turn("condition", corrects=[("Oslo", "Oslo", "Bergen")]))

    assert upstream.context[-2] == ("assistant", f"{CALLS[speaker.path]}\n\n(My reply is left out here.)")
    assert "“Oslo” is now “Bergen”." in upstream.context[-1][1]

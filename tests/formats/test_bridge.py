"""The same conversations in each wire format, relayed as it is and translated to Chat Completions."""

import pytest

from tests.support.speakers import SPEAKERS, STATEFUL
from tests.support.stories import block_restart_pass, tool_loop_then_restart
from tests.support.upstream import CHAT, calling, turn

USERS = SPEAKERS | STATEFUL
WAYS = [*((name, False) for name in USERS), *((name, True) for name in ("responses", "chained", "messages"))]


@pytest.fixture(params=WAYS, ids=lambda way: way[0] + "-translated" * way[1])
def speaker(request, upstream):
    name, translated = request.param
    upstream.speaks = {CHAT} if translated else upstream.speaks
    return USERS[name]


pytestmark = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


async def test_block_restart_and_pass(proxy, upstream, speaker, stream):
    await block_restart_pass(speaker(proxy, stream=stream), upstream)


async def test_a_tool_loop_survives_a_restart(proxy, upstream, speaker, stream):
    await tool_loop_then_restart(speaker(proxy, stream=stream, tools=True), upstream)


async def test_a_held_call_and_a_recap_stay_in_the_history_of_the_next_pass(start_proxy, upstream, speaker, stream):
    proxy = await start_proxy(policy={"tools": {"book": "strict"}, "repair": "off", "restarts": False})
    user = speaker(proxy, stream=stream, tools=True)

    guess = calling("book", city="Paris") | {"content": "One moment.", "reasoning": "Hm."}
    asked = await user.say("Book a room.", turn("goal"), guess)
    assert user.calls == []
    assert asked.startswith("One moment.\n\n")
    assert "city: Paris?" in asked

    recap = await user.say("What do you know?", turn("remark", wants="recap"))
    assert user.decision == ("recap", "requested")
    assert "Book a room." in recap

    await user.say("In Oslo.", turn("condition"), calling("book", city="Oslo"))
    assert [name for _, name in user.calls] == ["book"]
    seen = [(role, text.split()) for role, text in upstream.context[1:]]
    spoken = ["Book a room.", asked, "What do you know?", recap, "In Oslo."]
    assert seen == [(("user", "assistant")[at % 2], text.split()) for at, text in enumerate(spoken)]

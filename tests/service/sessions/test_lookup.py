"""Requests that name no session."""

import pytest

from tests.support.upstream import calling, turn

TOOLS = [{"type": "function", "function": {"name": "book"}}]


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("ids", [("call_ann", "call_bob"), ("call_0", "call_0")], ids=["own ids", "equal ids"])
async def test_two_conversations_with_one_opening_each_keep_their_own_tool_calls(proxy, upstream, ids, interleaved):
    chats = [proxy.conversation(None, tools=TOOLS) for _ in ids]
    rooms = ("Room 12", "Room 34")
    steps = [
        lambda who: chats[who].say("Book Oslo.", turn("goal"), calling("book", ids[who], city="Oslo")),
        lambda who: chats[who].tool_result(rooms[who], ids[who], "Booked."),
    ]
    order = [(0, 0), (1, 0), (0, 1), (1, 1)] if interleaved else [(0, 0), (0, 1), (1, 0), (1, 1)]
    for who, step in order:
        await steps[step](who)

    for who, chat in enumerate(chats):
        before = chat.session
        assert (await chat.say("/restart Add breakfast.")).decision == ("restart", "requested")
        assert [message for message in upstream.prompt if "tool" in str(message)] == chat.messages[1:3]
        assert rooms[1 - who] not in str(upstream.prompt)
        assert chat.session == before
    assert chats[0].session != chats[1].session

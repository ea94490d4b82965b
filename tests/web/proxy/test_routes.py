"""A whole conversation through OpenAI's own package, over a socket."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import calling, turn


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("session", ["chat", None], ids=["named", "unnamed"])
async def test_block_answer_correction_restart(stored_proxy, upstream, stream, session):
    chat = stored_proxy.conversation(session, system="Be brief.", stream=stream)

    heard = await chat.say("What do my stones weigh?", turn("goal", missing=["How many stones, and how heavy?"]))
    assert heard.decision == ("block", "prerequisites")
    assert heard.text == "Before I answer, I need to know:\n- How many stones, and how heavy?"
    assert upstream.answered == []

    heard = await chat.say("I have 80 stones of 75 pounds.", turn("condition"), "6000 pounds.")
    assert (heard.decision, heard.text) == (("restart", "gate_opened"), "6000 pounds.")

    await chat.say("Sorry, 60 pounds.", turn("condition", corrects=[("80 stones", "75", "60")]), "4800 pounds.")
    brief = upstream.prompt
    assert brief == snapshot(
        [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": """\
I have 80 stones of 60 pounds. What do my stones weigh?

Take every point above into account.\
""",
            },
        ]
    )
    assert await chat.texts("withdrawn") == ["I have 80 stones of 75 pounds."]

    heard = await chat.say("Thanks!", turn("remark", wants="talk"))
    assert (heard.decision, heard.degraded) == (("pass", "none"), None)
    assert upstream.prompt == [*brief, *chat.messages[-3:-1]]

    turns = (await stored_proxy.get(f"{chat.path}/turns"))["turns"]
    assert [t["reason"] for t in turns] == ["prerequisites", "gate_opened", "conflict", "none"]
    assert [t["prompt"] for t in turns] == [None, *(body["messages"] for body in upstream.answered)]
    stats = await stored_proxy.get("/api/stats")
    assert (stats["sessions"], stats["turns"], stats["blocks"], stats["restarts"]) == (1, 4, 1, 2)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_an_invented_argument_is_asked_about_and_a_booking_survives_a_restart(start_proxy, upstream, stream):
    proxy = await start_proxy(policy={"tools": {"book": "strict"}, "repair": "off"})
    parameters = {"type": "object", "required": ["city", "day"]}
    chat = proxy.conversation(
        tools=[{"type": "function", "function": {"name": "book", "parameters": parameters}}], stream=stream
    )

    heard = await chat.say("Book a room in Oslo.", turn("goal"), calling("book", city="Oslo", day="Monday"))
    assert "tool_calls" not in heard.message
    assert "day: Monday?" in heard.text

    heard = await chat.say("Yes.", turn("remark", answers=["Monday"]), calling("book", city="Oslo", day="Monday"))
    assert heard.message["tool_calls"][0]["function"]["name"] == "book"
    assert (await chat.tool_result("Room 12", reply="Booked.")).decision == ("pass", "tool_loop")

    await chat.say("/restart")
    assert [message["role"] for message in upstream.prompt][-4:] == ["assistant", "tool", "assistant", "user"]


async def test_an_item_declared_over_rest_blocks_until_it_is_answered(stored_proxy, upstream):
    chat = stored_proxy.conversation()
    await stored_proxy.request("PUT", chat.path, {})
    question = {"status": "unconfirmed", "text": "Which account?", "blocking": True}
    item = (await stored_proxy.request("POST", f"{chat.path}/items", question)).json

    assert (await chat.say("Close my account.")).decision == ("block", "prerequisites")
    await stored_proxy.request("PATCH", f"{chat.path}/items/{item['id']}", {"status": "confirmed", "text": "Savings"})
    assert "Which account? → Savings" in (await stored_proxy.get(f"{chat.path}/brief"))["messages"][0]["content"]
    assert (await chat.say("Go on.")).decision == ("restart", "edit")
    assert "Which account? → Savings" in upstream.prompt[0]["content"]

"""Conversations that must go the same way for every client, wire format and provider."""

from tests.support.upstream import calling, turn


async def block_restart_pass(user, upstream, system=(("system", "Be brief."),)):
    said = await user.say("What do my stones weigh?", turn("goal", missing=["How many, and how heavy?"]))
    assert user.decision == ("block", "prerequisites")
    assert said.endswith("How many, and how heavy?")
    assert upstream.answered == []

    assert await user.say("I have 80 stones of 75 pounds.", turn("condition"), "6000 pounds.") == "6000 pounds."
    assert user.decision == ("restart", "gate_opened")

    correction = turn("condition", corrects=[("80 stones", "75", "60")])
    assert await user.say("Sorry, 60 pounds.", correction, "4800 pounds.") == "4800 pounds."
    assert user.decision == ("restart", "conflict")
    *opening, (role, brief) = view = upstream.context
    assert (opening, role) == (list(system), "user")
    assert "80 stones of 60 pounds" in brief
    assert "6000" not in brief

    assert await user.say("Thanks!", turn("remark", wants="talk"), "Gladly.") == "Gladly."
    assert user.decision == ("pass", "none")
    assert upstream.context == [*view, ("assistant", "4800 pounds."), ("user", "Thanks!")]


async def tool_loop_then_restart(user, upstream):
    await user.say("Book a room in Oslo.", turn("goal"), calling("book", city="Oslo") | {"reasoning": "Hm."})
    assert (user.decision, [name for _, name in user.calls]) == (("pass", "none"), ["book"])

    assert await user.answer_calls("Room 12", "Booked.") == "Booked."
    assert user.decision == ("pass", "tool_loop")
    assert upstream.context[1:] == [("user", "Book a room in Oslo."), ("call", "book"), ("tool", "Room 12")]

    await user.say("/restart")
    assert user.decision == ("restart", "requested")
    assert upstream.context[2:4] == [("call", "book"), ("tool", "Room 12")]
    assert "Book a room in Oslo." in upstream.context[1][1]

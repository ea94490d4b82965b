"""The gate on the way out, and what a restart keeps of tool calls."""

import asyncio

import pytest
from aiohttp import web
from inline_snapshot import snapshot

from tests.support.upstream import calling, events, turn


def tool(name, *required, **properties):
    parameters = {"type": "object", "required": list(required), "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [tool("book", "city", "day", "beds", beds={"default": 1}), tool("search", "query")]
BOOKING = calling("book", city="Oslo", day="Monday", beds=1)
STRICT = {"tools": {"book": "strict", "search": "off"}}
HELD = "Before I go ahead, please confirm or correct:\n- book, day: Monday?"


@pytest.fixture
async def agent(proxy):
    return proxy.conversation(tools=TOOLS)


@pytest.fixture
def fixed_agent(fixed):
    fixed.options["tools"] = TOOLS
    return fixed


@pytest.fixture
async def strict(start_proxy):
    return (await start_proxy(policy=STRICT)).conversation(tools=TOOLS)


def passed(heard):
    return "tool_calls" in heard.message


@pytest.mark.parametrize("source", ["user", "system prompt", "tool result"])
async def test_a_value_that_is_written_somewhere_passes(strict, source):
    if source == "system prompt":
        strict.messages.append({"role": "system", "content": "Bookings are for Monday."})
    if source == "tool result":
        await strict.say("Book Oslo when it is free.", turn("goal"), calling("search", query="free days"))
        assert passed(await strict.tool_result("Free on Monday", reply=BOOKING))
    else:
        assert passed(await strict.say("Book Oslo on monday." if source == "user" else "Book Oslo.", None, BOOKING))


async def test_the_models_own_words_and_a_withdrawn_value_are_no_source(strict):
    await strict.say("Book Oslo. I come on Monday.", turn("goal", "condition"), "Monday it is?")
    heard = await strict.say("I come later.", turn("condition", corrects=[("on Monday", "*", "")]), BOOKING)
    assert (heard.text, heard.decision, passed(heard)) == (HELD, ("block", "prerequisites"), False)


async def test_strict_holds_until_the_user_accepts_and_asks_for_an_argument_left_out(strict):
    assert (await strict.say("Book Oslo.", turn("goal"), calling("book", city="Oslo"))).text.endswith("- book, day?")
    assert (await strict.say("Any day.", turn("condition"), BOOKING)).text == HELD
    assert not passed(await strict.say("Hm.", turn("remark"), BOOKING))
    assert passed(await strict.say("Yes.", turn("remark", answers=["Monday"]), BOOKING))


@pytest.mark.parametrize(("invented", "passes"), [([], True), ([0], False)], ids=["derived", "invented"])
async def test_check_asks_the_analyst_about_a_value_that_is_not_written(agent, upstream, invented, passes):
    upstream.call_readings.append({"invented": invented})
    assert passed(await agent.say("Book Oslo for tomorrow.", turn("goal"), BOOKING)) == passes


async def test_check_asks_once_but_a_repeated_request_is_no_answer(agent, upstream):
    upstream.call_readings.extend([{"invented": [0]}] * 3)
    assert not passed(await agent.say("Book Oslo.", turn("goal"), BOOKING))
    agent.messages.pop()
    assert not passed(await agent.send(None, BOOKING))
    assert passed(await agent.say("Fine.", turn("remark"), BOOKING))


async def test_check_lets_the_call_through_when_the_analyst_fails(agent, upstream):
    upstream.call_readings.append("No idea.")
    heard = await agent.say("Book Oslo.", turn("goal"), BOOKING)
    assert (passed(heard), heard.degraded) == (True, "analyst_invalid")


@pytest.mark.parametrize(
    ("text", "headers"), [("/proceed Book Oslo.", {}), ("Book Oslo.", {"X-Givens-Proceed": "true"})]
)
async def test_a_waiver_covers_the_turns_tool_loop_and_no_more(strict, text, headers):
    await strict.say(text, turn("goal"), calling("search", query="hotels"), headers=headers)
    assert passed(await strict.tool_result("Bristol", reply=BOOKING))
    await strict.tool_result("Room 12")
    assert not passed(await strict.say("One more.", turn("goal"), calling("book", city="Oslo", day="Friday")))


@pytest.mark.parametrize("gate", ["normal", "declared"])
async def test_a_side_question_cannot_carry_a_booking_past_a_declared_prerequisite(start_proxy, gate):
    policy = {"gate": gate, "prerequisites": [{"name": "day", "question": "Which day?"}]}
    chat = (await start_proxy(policy=policy)).conversation(tools=TOOLS)
    heard = await chat.say("Is Oslo busy on a Monday?", turn("remark", wants="talk"), calling("search", query="Oslo"))
    assert passed(heard)
    heard = await chat.tool_result("No", reply=BOOKING)
    assert (passed(heard), heard.text.splitlines()[-1]) == (False, "- Which day?")
    assert passed(await chat.say("Monday, book it.", turn("condition", answers=["Which day?"]), BOOKING))


async def test_text_streams_at_once_while_the_call_after_it_is_held(strict):
    text_arrived = asyncio.Event()

    async def reply(request, body):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        role, text, *rest = events(BOOKING | {"content": "Sure."}, body)
        await response.write(role + text)
        await asyncio.wait_for(text_arrived.wait(), 10)
        await response.write(b"".join(rest))
        return response

    strict.proxy.upstream.replies.append(reply)
    messages, deltas = [{"role": "user", "content": "Book Oslo."}], []
    async for chunk in await strict.proxy.client.chat.completions.create(
        model="model", messages=messages, tools=TOOLS, stream=True
    ):
        deltas.append(chunk.choices[0].delta)
        if deltas[-1].content:
            text_arrived.set()
    said = "".join(delta.content or "" for delta in deltas)
    assert (said.startswith("Sure."), said.endswith(HELD)) == (True, True)
    assert not any(delta.tool_calls for delta in deltas)


async def test_a_booking_and_its_report_survive_a_correction(fixed_agent, upstream, seen, readings):
    agent = fixed_agent
    readings["Booked for Monday."] = {"kind": "report"}
    await agent.say("Book Oslo. I come on Monday.", turn("goal", "condition"), BOOKING)
    await agent.tool_result("Room 12", reply="Booked for Monday.")
    await agent.say("Make it Friday.", turn("condition", corrects=[("on Monday", "Monday", "Friday")]))
    assert upstream.prompt[1:3] == agent.messages[1:3]
    assert seen() == snapshot("""\
[user] (My request in turn 1 is part of what I say below.)
[assistant] None
[tool] Room 12
[assistant] Booked for Monday.
[user] Book Oslo. I come on Friday.

What has changed:
- “Monday” is now “Friday”.

The actions above have been carried out already. Do not repeat them.

Take every point above into account.\
""")


@pytest.mark.parametrize("restarted", [False, True])
async def test_an_offer_from_before_a_booking_is_never_the_last_thing_that_the_model_said(agent, upstream, restarted):
    offer = "Shall I book the Bristol?"
    await agent.say("Find a hotel in Oslo for Monday.", turn("goal"), offer)
    await agent.say("Go ahead.", turn("remark"), BOOKING)
    await agent.tool_result("Room 12", reply="Booked.")
    if restarted:
        await agent.say("/restart")
    await agent.say(f"{'' if restarted else '/restart '}Why that one?", turn("remark", refers_to=[offer]))
    said = [message["content"] for message in upstream.prompt if message["role"] == "assistant"]
    assert any(offer in (message["content"] or "") for message in upstream.prompt)
    assert said.index("Booked.") > (said.index(offer) if offer in said else -1)


async def test_an_offer_from_before_a_report_of_an_action_is_quoted_too(chat, upstream, readings):
    offer, readings["Booked."] = "Shall I book the Bristol?", {"kind": "report"}
    await chat.say("Find a hotel in Oslo.", turn("goal"), offer)
    await chat.say("Go ahead.", turn("remark"), "Booked.")
    await chat.say("/restart")
    await chat.say("Why that one?", turn("remark", refers_to=[offer]))
    assert [message["role"] for message in upstream.prompt if offer in message["content"]] == ["user"]


async def test_an_answer_worked_out_from_a_search_goes_stale_but_the_search_stays(fixed_agent, upstream, seen):
    agent = fixed_agent
    await agent.say("Find a hotel in Oslo.", turn("goal"), calling("search", query="Oslo"))
    await agent.tool_result("Bristol 300, Anker 90", reply="Take the Bristol.")
    await agent.say("At most 100 a night.", turn("condition"))
    assert seen() == snapshot("""\
[user] (My request in turn 1 is part of what I say below.)
[assistant] None
[tool] Bristol 300, Anker 90
[assistant] (My reply is left out here.)
[user] At most 100 a night.

The actions above have been carried out already. Do not repeat them.

Find a hotel in Oslo.

Take every point above into account.\
""")


async def test_a_call_that_never_ran_is_dropped(agent, upstream):
    await agent.say("Find a hotel in Oslo.", turn("goal"), calling("search", query="Oslo"))
    await agent.say("/restart")
    assert upstream.prompt == [{"role": "user", "content": "Find a hotel in Oslo."}]

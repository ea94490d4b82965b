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
STRICT = {"tools": {"book": "strict", "search": "off"}, "repair": "off"}
HELD = "Before I go ahead, please confirm or correct:\n- day: Monday?"


@pytest.fixture
async def agent(start_proxy):
    """With no second try, a call that fails is held at once."""
    return (await start_proxy(policy={"repair": "off"})).conversation(tools=TOOLS)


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
    assert (await strict.say("Book Oslo.", turn("goal"), calling("book", city="Oslo"))).text.endswith("- day?")
    assert (await strict.say("Any day.", turn("condition"), BOOKING)).text == HELD
    assert not passed(await strict.say("Hm.", turn("remark"), BOOKING))
    assert passed(await strict.say("Yes.", turn("remark", answers=["Monday"]), BOOKING))


@pytest.mark.parametrize(("invented", "passes"), [([], True), ([0], False)], ids=["derived", "invented"])
async def test_check_asks_the_analyst_about_a_value_that_is_not_written(agent, upstream, invented, passes):
    upstream.call_readings.append({"invented": invented})
    assert passed(await agent.say("Book Oslo for tomorrow.", turn("goal"), BOOKING)) == passes


async def test_no_means_no_until_the_user_says_otherwise(agent, upstream):
    four, question = calling("book", city="Oslo", day="Monday", beds=4), "How many beds do you need?"
    upstream.call_readings.append({"invented": [0], "questions": {"0": question}})
    assert (await agent.say("Book Oslo on Monday.", turn("goal"), four)).text == question
    agent.messages.pop()
    assert (await agent.send(None, four)).text == question
    assert (await agent.say("No, not sure yet.", turn("remark"), four)).text == question
    assert question in str(upstream.prompt)
    upstream.call_readings.extend([{"sources": {"0": "Book Oslo"}}, {"sources": {"0": "four of us"}}])
    assert not passed(await agent.say("Hm.", turn("remark"), four))
    assert passed(await agent.say("There are four of us.", turn("condition", answers=[question]), four))


TRIP = [tool("book", "legs", legs={"items": {"required": ["to"]}}), tool("cancel", "date"), tool("search", "query")]


async def changed_mind(chat, said, old, new, call):
    """A search has returned the old value, and the correction is the newest message."""
    chat.options["tools"] = TRIP
    await chat.say(
        f"Find a train. {said}",
        turn("goal", "condition", language="de" if "März" in said else "en"),
        calling("search", query="train"),
    )
    await chat.tool_result("Lyon, 2027-03-03, 19:00, train T17", reply="There is one.")
    return await chat.say(f"Book it, but {new}, not {old}.", turn("condition", corrects=[(said, old, new)]), call)


@pytest.mark.parametrize("analyst", [{}, {"withdrawn": [0]}, "Down."], ids=["silent", "sure", "down"])
@pytest.mark.parametrize(
    ("said", "old", "new", "leg"),
    [
        ("On 3 March.", "3", "5", {"date": "2027-03-03"}),
        ("Am dritten März.", "März", "April", {"date": "2027-03-03T19:00"}),
        ("At 7 pm.", "7", "8", {"time": "19:00"}),
        ("For two people.", "two", "three", {"seats": 2}),
        ("To Lyon.", "Lyon", "Paris", {}),
    ],
)
async def test_a_withdrawn_value_is_held_in_any_place_and_spelling(agent, upstream, analyst, said, old, new, leg):
    upstream.call_readings.append(analyst)
    heard = await changed_mind(agent, said, old, new, calling("book", legs=[leg | {"to": "Lyon"}]))
    assert heard.decision == ("block", "prerequisites")


@pytest.mark.parametrize(
    ("call", "analyst", "passes"),
    [
        (calling("book", legs=[{"to": "Lyon", "date": "2027-03-05"}]), {"sources": {"1": "5"}}, True),
        (calling("book", legs=[{"to": "Lyon", "date": "2027-03-05"}]), "Down.", True),
        (calling("cancel", date="2027-03-03"), {"fine": [0]}, True),
        (calling("book", legs=[{"to": "T17"}]), {"withdrawn": [0]}, False),
    ],
    ids=["the new value", "the new value, analyst down", "cancelling the old", "a result for the old value"],
)
async def test_after_a_change_of_mind_the_analyst_says_what_still_holds(agent, upstream, call, analyst, passes):
    upstream.call_readings.append(analyst)
    assert passed(await changed_mind(agent, "On 3 March.", "3", "5", call)) == passes


@pytest.mark.parametrize(
    ("said", "analyst", "passes"),
    [
        ("on 3 March", {"invented": [0]}, False),
        ("on 3 March", {"sources": {"0": "three of us"}}, False),
        ("for the three of us", {"sources": {"0": "three of us"}}, True),
        ("with 3 beds", {"invented": [0]}, True),
    ],
    ids=["another role", "a false quote", "a true quote", "beside its name"],
)
async def test_a_source_has_to_be_about_the_same_thing(agent, upstream, said, analyst, passes):
    upstream.call_readings.append(analyst)
    call = calling("book", city="Oslo", day="Monday", beds=3)
    assert passed(await agent.say(f"Book Oslo on Monday {said}.", turn("goal"), call)) == passes


@pytest.mark.parametrize(("beds", "passes"), [(2, True), (3, False)])
async def test_a_field_is_compared_in_code(start_proxy, upstream, beds, passes):
    policy = {"repair": "off", "prerequisites": [{"name": "beds", "question": "How many beds?", "type": "integer"}]}
    chat = (await start_proxy(policy=policy)).conversation(tools=TOOLS)
    upstream.call_readings.append({"invented": [0]} if passes else {"fine": [0]})
    reading, call = turn("goal", answers=[("beds", "2")]), calling("book", city="Oslo", day="Monday", beds=beds)
    assert passed(await chat.say("Book Oslo on Monday, 2 of us, room 3.", reading, call)) == passes


async def test_a_value_that_the_user_has_also_given_for_something_else_passes_with_the_analyst_down(agent, upstream):
    await agent.say("I live in Oslo. Go to Oslo on Monday.", turn("condition", "goal"), "Fine.")
    upstream.call_readings.append("Down.")
    heard = await agent.say(
        "No, to Rome.", turn("condition", corrects=[("Go to", "Oslo", "Rome")]), calling("search", query="Oslo")
    )
    assert (passed(heard), await agent.texts("withdrawn")) == (True, ["Go to Oslo on Monday."])


async def test_strict_takes_a_value_in_another_form_on_a_true_quote(strict, upstream):
    upstream.call_readings.append({"sources": {"0": "tomorrow"}})
    assert passed(await strict.say("Book Oslo for tomorrow.", turn("goal"), BOOKING))


@pytest.mark.parametrize("by", ["annotation", "policy", "analyst"])
async def test_a_tool_that_only_reads_is_not_held_and_waits_for_no_model(start_proxy, upstream, by):
    search = tool("search", "query") | ({"annotations": {"readOnlyHint": True}} if by == "annotation" else {})
    proxy = await start_proxy(policy={"tools": {"search": "read"}} if by == "policy" else {})
    chat = proxy.conversation(tools=[search])
    upstream.call_readings.extend([{"invented": [0], "reads": ["search"]}] * 2)
    assert passed(await chat.say("Find a hotel.", turn("goal"), calling("search", query="cheap inns")))
    assert passed(await chat.tool_result("None", reply=calling("search", "call_2", query="hostels")))
    assert len(upstream.call_readings) == 2 - (by == "analyst")


async def test_a_value_that_may_come_from_an_attachment_passes(agent, upstream):
    upstream.call_readings.append({"invented": [0]})
    file = {"type": "file", "file": {"filename": "trip.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}}
    assert passed(await agent.say([{"type": "text", "text": "Book Oslo as it says here."}, file], None, BOOKING))


async def test_arguments_that_do_not_parse_are_not_taken_as_checked(agent):
    broken = calling("book")
    broken["tool_calls"][0]["function"]["arguments"] = '{"city": "Oslo"}{"city": "Rome"}'
    assert not passed(await agent.say("Book Oslo.", turn("goal"), broken))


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


@pytest.mark.parametrize(("verdict", "passes"), [({"invented": [0]}, False), ({"sources": {"0": "Bergen"}}, True)])
async def test_a_value_with_a_rival_in_the_users_words_goes_to_the_analyst(agent, upstream, verdict, passes):
    await agent.say("Is Oslo free? And Bergen?", turn("goal"), calling("search", city="Oslo", query="Oslo"))
    await agent.tool_result("Both are.", reply="Both are free.")
    upstream.call_readings.append(verdict)
    assert (
        passed(await agent.say("Book it for Monday.", turn("goal"), calling("book", city="Bergen", day="Monday")))
        == passes
    )


async def test_a_default_is_no_source_once_the_user_has_changed_their_mind(agent, upstream):
    await agent.say("Book Oslo on Monday. A single bed will do.", turn("goal", "condition"))
    upstream.call_readings.append({"withdrawn": [0]})
    assert not passed(await agent.say("No, a twin.", turn("condition", corrects=[("single", "*", "")]), BOOKING))

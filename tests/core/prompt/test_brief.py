"""When the model starts afresh, what it then sees, and how the view goes on."""

import json

import pytest
from aiohttp import web
from inline_snapshot import snapshot
from openai import APIStatusError

from tests.support.upstream import turn


async def test_a_condition_after_an_attempt_restarts_from_the_users_own_sentences(chat, seen):
    await chat.say("How many trucks do I need?", turn("goal"), "Perhaps three.")
    await chat.say("There are 80 stones. Each weighs 75 pounds.", turn("condition"), "Two, I guess.")
    heard = await chat.say("A truck carries 2000 pounds.", turn("condition"))
    assert heard.decision == ("restart", "new_condition")
    assert seen() == snapshot("""\
[user] There are 80 stones. Each weighs 75 pounds. A truck carries 2000 pounds. How many trucks do I need?

Take every point above into account.\
""")


async def test_a_condition_after_a_mere_question_needs_no_restart(chat, upstream, readings):
    readings["For how many?"] = {"kind": "talk"}
    await chat.say("Plan a dinner.", turn("goal"), "For how many?")
    assert (await chat.say("Six.", turn("condition"))).decision == ("pass", "none")
    assert upstream.prompt == chat.messages[:-1]


async def test_a_move_from_lyon_to_oslo_leaves_one_live_item(chat, seen):
    await chat.say("I live in Lyon. Suggest a day trip.", turn("condition", "goal"), "Try Annecy.")
    heard = await chat.say("I moved to Oslo.", turn("condition", corrects=[("Lyon", "*", "")]))
    assert heard.decision == ("restart", "conflict")
    assert await chat.texts() == ["Suggest a day trip.", "I moved to Oslo."]
    assert await chat.texts("withdrawn") == ["I live in Lyon."]
    assert seen() == snapshot("""\
[user] I moved to Oslo. (I have left out what this takes back)
Suggest a day trip.

Take every point above into account.\
""")


async def test_a_value_corrected_twice_leaves_neither_old_value(chat, seen):
    await chat.say("I have 80 stones of 75 pounds. What do they weigh?", turn("condition", "goal"))
    await chat.say("Sorry, 60 pounds.", turn("condition", corrects=[("80 stones", "75", "60")]))
    await chat.say("No, 65 pounds.", turn("condition", corrects=[("80 stones", "60", "65")]))
    assert seen() == snapshot(
        """\
[user] I have 80 stones of 65 pounds. What do they weigh?

Take every point above into account.\
"""
    )


async def test_a_correction_with_an_invented_quote_leaves_both_statements_in_order(chat, seen):
    await chat.say("I have 80 stones of 75 pounds. What do they weigh?", turn("condition", "goal"))
    await chat.say("Sorry, 60 pounds.", turn("condition", corrects=[("80 stones", "5 pounds", "60")]))
    assert await chat.texts("withdrawn") == []
    assert seen() == snapshot("""\
[user] I have 80 stones of 75 pounds. What do they weigh? Sorry, 60 pounds.

Take every point above into account.\
""")


async def test_a_contradicted_assumption_is_withdrawn_and_no_guess_reaches_the_brief(chat, seen, readings):
    readings["For two adults in May: 900 euros."] = {
        "findings": [
            {"kind": "assumption", "quote": "two adults", "text": "Two adults travel."},
            {"kind": "assumption", "quote": "in May", "text": "The trip is in May."},
            {"kind": "assumption", "quote": "by train", "text": "They go by train."},
        ]
    }
    await chat.say("What does a week in Rome cost?", turn("goal"), "For two adults in May: 900 euros.")
    heard = await chat.say("I travel alone.", turn("condition", corrects=[("Two adults", "*", "")]))
    assert heard.decision == ("restart", "conflict")
    assert await chat.texts("assumptions") == ["The trip is in May."]
    assert seen() == snapshot("""\
[user] I travel alone. What does a week in Rome cost?

Take every point above into account.\
""")


async def test_a_rest_edit_restarts_with_the_new_wording(proxy, chat, seen):
    await chat.say("Plan a dinner. We are six.", turn("goal", "condition"), "Roast for six.")
    item = (await chat.ledger())["confirmed"][1]["id"]
    await proxy.request("PATCH", f"{chat.path}/items/{item}", {"text": "We are nine."})
    assert (await chat.say("Once more, please.")).decision == ("restart", "edit")
    assert seen() == snapshot("""\
[user] Plan a dinner. We are nine.

Once more, please.\
""")


@pytest.mark.parametrize("by_rest", [False, True], ids=["command", "rest"])
async def test_a_requested_restart_drops_even_a_valid_draft(proxy, chat, seen, by_rest):
    await chat.say("Name my cat.", turn("goal"), "Mittens.")
    if by_rest:
        await proxy.request("POST", f"{chat.path}/restart")
    assert (await chat.say("Again." if by_rest else "/restart")).decision == ("restart", "requested")
    assert seen() == "[user] Name my cat." + "\n\nAgain." * by_rest


@pytest.mark.parametrize("restarted", [False, True], ids=["before a restart", "after one"])
async def test_each_prompt_starts_with_the_one_before(chat, upstream, restarted):
    await chat.say("Always be brief. Explain tides.", turn("standing", "goal"))
    if restarted:
        await chat.say("It is for a child.", turn("condition"))
    for number in range(10):
        before = json.dumps(upstream.prompt)[:-1]
        assert (await chat.say(f"Why {number}?", turn("remark", wants="talk"))).decision == ("pass", "none")
        assert json.dumps(upstream.prompt).startswith(before)
    assert (upstream.prompt != chat.messages[:-1]) == restarted


async def test_a_cause_stays_pending_through_an_upstream_error(chat, upstream, seen):
    async def refuse(request, body):
        return web.json_response({"error": {"message": "Busy."}}, status=503)

    await chat.say("Plan a dinner.", turn("goal"), "Roast beef.")
    with pytest.raises(APIStatusError):
        await chat.say("No meat.", turn("condition"), refuse)
    assert (await chat.send()).decision == ("restart", "new_condition")
    assert seen() == snapshot("""\
[user] No meat. Plan a dinner.

Take every point above into account.\
""")
    assert sum("segments" in body["messages"][-1]["content"] for body in upstream.analysed) == 2


async def test_restarts_can_be_switched_off_while_the_gate_stays(start_proxy, upstream):
    chat = (await start_proxy(policy={"restarts": False})).conversation()
    assert (await chat.say("Plan a dinner.", turn("goal", missing=["For how many?"]))).decision[0] == "block"
    for text in ("Six.", "No meat."):
        assert (await chat.say(text, turn("condition"))).decision == ("pass", "none")
        assert upstream.prompt == chat.messages[:-1]


async def test_an_image_is_carried_into_the_brief(chat, upstream):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    await chat.say([{"type": "text", "text": "Describe this."}, image], turn("goal", "material"))
    await chat.say("Mention the colours.", turn("condition"))
    assert upstream.prompt[0]["content"][0] == image
    assert "Mention the colours." in upstream.prompt[0]["content"][1]["text"]


@pytest.mark.parametrize(
    ("reading", "is_named"),
    [
        (turn("revision"), True),
        (turn("revision", refers_to=["Wild Rise"]), False),
        (turn("condition", goal=lambda id_of: id_of("running plan")), False),
    ],
    ids=["the last reply", "an earlier one", "another goal's"],
)
async def test_the_latest_version_is_named_only_if_it_is_the_one_meant(talk, seen, reading, is_named):
    await talk.say("A running plan, please.", turn("goal", shape="draft"), "Run on Tuesdays.")
    await talk.say("Name my bakery.", turn("goal", goal="new", shape="draft"), "Wild Rise")
    await talk.say("Another.", turn("revision"), "Slow Crumb")
    await talk.say("/restart Change that one.", reading)

    assert ("The latest version above" in seen()) == is_named


async def test_a_problem_whose_answer_is_dropped_is_not_asked_again_with_the_next_goal(talk, seen):
    await talk.say("What is 6 times 7?", turn("goal", shape="problem"), "42")
    item = (await talk.ledger())["confirmed"][0]["id"]
    await talk.proxy.request("PATCH", f"{talk.path}/items/{item}", {"text": "What is 6 times 8?"})
    talk.messages += [
        {"role": "user", "content": "Tell me about owls."},
        {"role": "assistant", "content": "They hoot."},
    ]
    talk.proxy.upstream.turn_readings.append(turn("goal", goal="new"))
    await talk.say("And their eyes?", turn("goal"))

    assert "already carried out:\nWhat is 6 times 8?\n\nAnd then:\n\nTell me about owls." in seen()


async def test_a_bare_restart_does_not_ask_for_the_draft_to_be_kept(talk, upstream):
    await talk.say("Name my bakery.", turn("goal", shape="draft"), "Wild Rise")
    await talk.say("/restart")

    assert upstream.prompt[-1]["content"] == "Please answer my last request afresh."


@pytest.mark.parametrize(("shape", "answer"), [("dialogue", "yes"), ("problem", "60")])
async def test_the_gates_question_stays_if_nothing_else_says_what_a_bare_answer_means(talk, upstream, shape, answer):
    await talk.say("Work out the seating.", turn("goal", shape=shape, missing=["Is it 60 guests?"]))

    assert (await talk.say(answer, turn("condition", alone=False))).decision == ("restart", "gate_opened")
    assert f"Is it 60 guests? → {answer}" in upstream.prompt[0]["content"]


async def test_a_complaint_beside_a_correction_is_not_the_request(chat, seen):
    await chat.say("Pizzas are $12 each. What do 6 cost?", turn("condition", "goal"), "$72.")
    correction = turn("remark", "condition", corrects=[("Pizzas", "$12", "$14")])
    await chat.say("That is wrong. They are $14 each.", correction)
    assert seen() == snapshot("""\
[user] Earlier remarks of mine, already answered:
That is wrong.

Pizzas are $14 each. What do 6 cost?

Take every point above into account.\
""")


async def test_a_draft_restarts_at_once_when_an_assumption_falls_some_turns_later(talk, seen, readings):
    readings["With your kids: Disneyland."] = {"findings": [{"kind": "assumption", "quote": "With your kids"}]}
    await talk.say("Plan a weekend in Paris.", turn("goal", shape="draft"), "With your kids: Disneyland.")
    await talk.say("Add a dinner.", turn("revision"), "Disneyland, then a family dinner.")
    heard = await talk.say("I have no kids.", turn("condition", corrects=[("With your kids", "*", "")]))
    assert (heard.decision, "Disneyland" in seen()) == (("restart", "conflict"), False)


async def test_no_earlier_reply_is_called_the_latest_version_when_that_has_gone(talk, seen, readings):
    readings["Your college years."] = {"findings": [{"kind": "assumption", "quote": "Your college years"}]}
    await talk.say("I want to write an essay.", turn("goal", shape="draft"), "Who is it for?")
    await talk.say("For young people.", turn("condition"), "Your college years.")
    await talk.say("I joined the navy instead.", turn("condition", corrects=[("college", "*", "")]))
    assert ("[assistant] Who is it for?" in seen(), "[assistant] Your" in seen()) == (True, False)
    assert "latest version" not in seen()


async def test_several_requests_stay_in_front_of_their_own_details(chat, seen):
    await chat.say("Price a lasagne.", turn("goal"))
    await chat.say("It is for 4.", turn("condition"))
    await chat.say("Then price a salad.", turn("goal"))
    await chat.say("That is for 2.", turn("condition"))
    assert seen().startswith("[user] Price a lasagne. It is for 4. Then price a salad. That is for 2.\n")

"""Histories that are not append-only, and requests that name no session."""

import json

import pytest
from inline_snapshot import snapshot

from givens.core.chat.history import read_history
from givens.core.ledger.locate import locate
from givens.core.ledger.session import Node
from tests.support.upstream import turn

CONTEXT = {"context": [["<context>", "</context>"]]}
FACTS = ("We are six people.", "There must be no meat.", "It starts at eight.", "It is on the terrace.")
named_or_not = pytest.mark.parametrize("session", ["chat", None], ids=["named", "unnamed"])


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


async def five_turns(proxy, session):
    chat = proxy.conversation(session)
    await chat.say("Plan a dinner.", turn("goal"))
    for fact in FACTS:
        await chat.say(fact, turn("condition"))
    return chat


@named_or_not
async def test_an_edit_of_turn_2_of_5_leaves_nothing_of_the_old_turns(proxy, seen, session):
    chat = await five_turns(proxy, session)
    del chat.messages[2:]
    await chat.say("We are two.", turn("condition"))
    assert seen() == snapshot("""\
[user] We are two. Plan a dinner.

Take every point above into account.\
""")
    assert (await chat.texts(), await chat.texts("withdrawn")) == (["Plan a dinner.", "We are two."], [])


@named_or_not
async def test_an_edit_in_place_keeps_the_later_turns_and_drops_the_old_text(proxy, seen, session):
    chat = await five_turns(proxy, session)
    chat.messages[2] = user("We are two.")
    await chat.say("Add a dessert.", turn("condition"))
    assert await chat.texts() == ["Plan a dinner.", "We are two.", *FACTS[1:], "Add a dessert."]
    assert FACTS[0] not in seen()


async def test_an_edit_is_not_taken_for_a_summary_when_two_replies_read_alike(chat):
    await chat.say("Plan a dinner.", turn("goal"), "Go on.")
    await chat.say("We are six.", turn("condition"), "Go on.")
    chat.messages[0:] = [user("Plan a lunch."), assistant("Go on.")]
    await chat.say("No meat.", turn("goal", "condition"))
    assert await chat.texts() == ["Plan a lunch.", "No meat."]


async def test_a_regenerated_reply_takes_its_assumptions_with_it(chat, readings):
    readings["For two: soup."] = {"findings": [{"kind": "assumption", "quote": "For two"}]}
    await chat.say("Plan a dinner.", turn("goal"), "For two: soup.")
    await chat.say("Thanks.")
    assert await chat.texts("assumptions") == ["For two"]
    del chat.messages[1:]
    await chat.send(None, "Salad.")
    assert await chat.texts("assumptions") == []


@named_or_not
@pytest.mark.parametrize("cut", [slice(0, 6), slice(2, 6), slice(0, 5)], ids=["start", "middle", "up to a reply"])
async def test_trimmed_turns_keep_their_items(proxy, seen, session, cut):
    chat = await five_turns(proxy, session)
    del chat.messages[cut]
    await chat.say("Add a dessert.", turn("condition"))
    assert seen().startswith(" ".join(("[user]", *FACTS, "Add a dessert. Plan a dinner.")))


@named_or_not
async def test_a_summary_confirms_nothing_and_comes_along_as_background(proxy, seen, session):
    chat = await five_turns(proxy, session)
    chat.messages[:4] = [user("Summary: a dinner for six, with roast beef.")]
    await chat.say("We are nine.", turn("condition", corrects=[("six people", "*", "")]))
    assert "Summary" not in str(await chat.ledger())
    assert seen() == snapshot("""\
[user] Summary: a dinner for six, with roast beef.

We are nine. There must be no meat. It starts at eight. It is on the terrace.

What has changed:
- “We are six people.” no longer holds.

Plan a dinner.

Take every point above into account.\
""")


async def test_a_client_that_shortens_an_old_reply_has_lost_nothing(chat, upstream):
    await chat.say("Describe Rome.", turn("goal"), "Rome is old and very large.")
    await chat.say("Why?", turn("remark"))
    chat.messages[1] = assistant("Rome is old…")
    assert (await chat.say("Thanks.", turn("remark"))).decision == ("pass", "none")
    assert upstream.prompt == chat.messages[:-1]


@named_or_not
async def test_stripped_reasoning_and_a_clock_in_the_system_prompt_change_nothing(proxy, seen, session):
    chat = proxy.conversation(session, system="It is 10:00. The budget is 50.")
    await chat.say("Plan a dinner.", turn("goal"), "<think>Hm.</think>\n Soup. ")
    first = chat.session
    chat.messages = [{"role": "system", "content": "It is 10:01."}, chat.messages[1], assistant("Soup.")]
    await chat.say("No meat.", turn("condition"))
    assert seen() == snapshot("""\
[system] It is 10:01.
[user] No meat. Plan a dinner.

Take every point above into account.\
""")
    assert (chat.session, await chat.texts()) == (first, ["Plan a dinner.", "No meat."])


async def test_a_system_message_in_the_middle_outlives_a_restart_and_is_never_an_item(chat, seen):
    await chat.say("Plan a dinner.", turn("goal"))
    chat.messages.append({"role": "system", "content": "The user is vegan."})
    await chat.say("We are six.", turn("condition"))
    assert seen() == snapshot("""\
[system] The user is vegan.
[user] We are six. Plan a dinner.

Take every point above into account.\
""")
    assert "vegan" not in str(await chat.ledger())


async def test_a_conversation_joined_midway_is_read_in_order(chat, upstream, seen):
    chat.messages = [user("Plan a dinner."), assistant("Beef for two."), user("We are six."), assistant("More beef.")]
    upstream.turn_readings.extend([turn("goal"), turn("condition")])
    heard = await chat.say("No meat.", turn("condition"))
    assert heard.decision == ("restart", "new_condition")
    assert seen() == snapshot("""\
[user] We are six. No meat. Plan a dinner.

Take every point above into account.\
""")
    shown = [json.loads(body["messages"][-1]["content"]) for body in upstream.analysed[:3]]
    assert [(*read["segments"].values(), read.get("reply")) for read in shown] == [
        ("Plan a dinner.", "Beef for two."),
        ("We are six.", "More beef."),
        ("No meat.", None),
    ]


async def test_an_apps_greeting_is_no_attempt(chat):
    chat.messages = [assistant("Hello! How can I help?")]
    assert (await chat.say("Plan a dinner. We are six.", turn("goal", "condition"))).decision == ("pass", "none")


@named_or_not
async def test_retrieved_passages_last_one_turn_and_confirm_nothing(start_proxy, seen, session):
    chat = (await start_proxy(policy=CONTEXT)).conversation(session)
    await chat.say("<context>Leave is 25 days.</context>\nHow much leave do I get?", turn("goal"))
    chat.messages[0] = user("How much leave do I get?")
    await chat.say("<context>Part-time leave is 12 days.</context>\nI work part-time.", turn("condition"))
    assert seen() == snapshot("""\
[user] <context>Part-time leave is 12 days.</context>

I work part-time. How much leave do I get?

Take every point above into account.\
""")
    chat.messages[2] = user("I work part-time.")
    await chat.say("Thanks.", turn("remark", wants="talk"))
    assert "days" not in seen() + str(await chat.ledger())


async def test_retrieved_passages_leave_the_view_with_a_turn_that_the_client_trims(start_proxy, seen):
    chat = (await start_proxy(policy=CONTEXT)).conversation()
    await chat.say("How much leave do I get?", turn("goal"))
    await chat.say("I work part-time.", turn("condition"))
    await chat.say("<context>Ask a week ahead.</context>\nWhom do I ask?", turn("remark", wants="talk"))
    assert "a week" in seen()
    await chat.say("I see.", turn("remark", wants="talk"))
    del chat.messages[:-2]
    assert (await chat.say("Thanks.", turn("remark", wants="talk"))).decision == ("restart", "tokens")
    assert "Whom do I ask?" in seen()
    assert "a week" not in seen()


async def test_a_coding_agents_tool_output_in_user_messages_is_a_tool_loop(start_proxy, upstream, seen, readings):
    readings["I changed a.py."] = {"kind": "report"}
    chat = (await start_proxy(policy=CONTEXT | {"gate": "off", "shape": "problem"})).conversation()
    await chat.say("Fix the test.", turn("goal", missing=["Which test?"]), "<run>pytest</run>")
    heard = await chat.say("<context>1 failed</context>", None, "I changed a.py.")
    assert (heard.decision, upstream.prompt) == (("pass", "tool_loop"), chat.messages[:-1])
    await chat.say("Keep the API as it is.", turn("condition"))
    assert seen() == snapshot("""\
[user] (My request in turn 1 is part of what I say below.)
[assistant] <run>pytest</run>
[user] <context>1 failed</context>
[assistant] I changed a.py.
[user] Keep the API as it is.

The actions above have been carried out already. Do not repeat them.

Fix the test.

Take every point above into account.\
""")


async def test_identical_conversations_part_ways_without_meeting(proxy):
    ann, bob = proxy.conversation(None), proxy.conversation(None)
    for chat in (ann, bob):
        await chat.say("Plan a dinner.", turn("goal"), "Soup.")
    await ann.say("We are six.", turn("condition"))
    await bob.say("No meat.", turn("condition"))
    await ann.say("Thanks.")
    assert ann.session != bob.session
    assert await ann.texts() == ["Plan a dinner.", "We are six.", "Thanks."]
    assert await bob.texts() == ["Plan a dinner.", "No meat."]


@pytest.mark.parametrize("twin", [False, True], ids=["alone", "with a twin"])
async def test_an_edit_applies_with_no_id_only_if_no_other_session_had_the_history(proxy, seen, twin):
    chat = proxy.conversation(None)
    await chat.say("Plan a dinner.", turn("goal"), "Soup.")
    await proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "I am allergic to nuts."})
    if twin:
        chat = proxy.conversation(None)
        await chat.say("Plan a dinner.", turn("goal"), "Soup.")
    await chat.say("We are six.", turn("goal", "condition") if twin else turn("condition"))
    assert ("allergic" in seen()) != twin
    assert "We are six." in seen()


def stored(messages):
    steps = read_history([*messages, user("")]).steps[:-1]
    return {at + 1: Node(at or None, (step.digest,)) for at, step in enumerate(steps)}


@pytest.mark.parametrize(("edited", "kept"), [(0, 600), (0, 300), (200, 600), (598, 600)])
def test_an_edit_among_equal_exchanges_branches_where_it_was_made(edited, kept):
    messages = [user("Go on."), assistant("Done.")] * 300
    nodes = stored(messages)
    messages[edited] = user("Stop.")
    position = locate(read_history([*messages[:kept], user("Go on.")]).steps, nodes)
    assert (position.known, position.node, position.whole) == (edited, edited or None, True)


def test_a_window_on_equal_exchanges_goes_on_from_the_newest():
    messages = [user("Go on."), assistant("Done.")] * 300
    nodes = stored([user("Begin."), assistant("Begun."), *messages])
    assert locate(read_history([*messages[:400], user("Go on.")]).steps, nodes).node == 602


def test_text_after_an_unclosed_delimiter_is_hashed():
    def steps(request):
        return read_history([user(f"<doc>\n{request}"), assistant("Done."), user("Thanks.")], delimiters).steps

    delimiters = [("<doc>", "</doc>")]
    assert steps("Sum it up.")[0].digest != steps("Translate it.")[0].digest

"""Recaps, questions about the past, branches and verification."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import turn


@pytest.fixture
async def dinner(chat, readings):
    readings["Roast, at 8 pm."] = {"findings": [{"kind": "assumption", "quote": "at 8 pm", "text": "It is at 8 pm."}]}
    await chat.say("Plan a dinner. We are six people. Maybe outdoors?", turn("goal", "condition", "undecided"))
    await chat.say("Make it nine.", turn("condition", corrects=[("six", "six", "nine")]), "Roast, at 8 pm.")
    return chat


@pytest.mark.parametrize("text", ["/ledger", "What have we settled?"])
async def test_a_recap_keeps_assumptions_apart_and_calls_no_model(dinner, upstream, text):
    heard = await dinner.say(text, turn("remark", wants="recap"))
    assert (heard.decision, len(upstream.answered)) == (("recap", "requested"), 2)
    assert heard.text == snapshot("""\
Goal: Plan a dinner.

Confirmed:
- We are nine people.
- Make it nine.

Still open:
- Maybe outdoors?

Assumed, not confirmed:
- It is at 8 pm.\
""")


async def test_neither_a_command_nor_its_recap_becomes_a_condition(dinner, seen):
    await dinner.say("/ledger")
    await dinner.say("No meat.", turn("condition"))
    assert ("/ledger" in seen(), "Confirmed" in seen()) == (False, False)


async def test_a_command_within_a_sentence_is_only_text(chat):
    assert (await chat.say("What does /ledger do?")).decision == ("pass", "none")


async def test_a_question_about_the_past_is_answered_from_the_record(dinner, seen):
    heard = await dinner.say("How many did I say at first?", turn("remark", wants="recall"))
    assert heard.decision == ("pass", "none")
    assert seen().rpartition("[user] ")[2] == snapshot("""\
What I said, turn by turn:
1. Plan a dinner.
1. We are six people. (withdrawn: six)
1. Maybe outdoors?
2. Make it nine.

My present request:

How many did I say at first?\
""")


async def test_the_record_reaches_back_past_the_clients_trimming(chat, seen):
    await chat.say("My cat is called Miso.", turn("remark", wants="talk"))
    await chat.say("Describe Rome.", turn("goal", goal="new"))
    del chat.messages[:2]
    await chat.say("What is my cat called?", turn("remark", wants="recall"))
    assert "1. My cat is called Miso." in seen()


async def test_a_branch_inherits_only_what_is_confirmed(proxy, dinner, seen):
    branch = proxy.conversation((await proxy.request("POST", f"{dinner.path}/branches")).json["id"])
    await branch.say("Start with the wine.", turn("condition", shape="problem"))
    assert seen() == snapshot("""\
[user] Plan a dinner. We are nine people. Start with the wine.

Take every point above into account.\
""")


async def test_verify_runs_the_brief_afresh_and_leaves_the_session_alone(proxy, dinner, upstream):
    brief = (await proxy.get(f"{dinner.path}/brief"))["messages"]
    upstream.replies.extend(["It costs 90.", "About 90.", "It costs 120."])
    answer = await proxy.request("POST", f"{dinner.path}/verify", {"runs": 3})
    assert sorted(answer.json["answers"]) == ["About 90.", "It costs 120.", "It costs 90."]
    assert [body["messages"][0]["content"][:40] for body in upstream.answered[2:]] == [brief[0]["content"][:40]] * 3
    assert len((await proxy.get(f"{dinner.path}/turns"))["turns"]) == 2


@pytest.mark.parametrize("shape", ["draft", "dialogue"])
async def test_verify_does_not_show_the_model_the_answer_that_it_is_to_give_again(talk, upstream, seen, shape):
    await talk.say("Name my bakery.", turn("goal", shape=shape), "Wild Rise")
    await talk.say("And a tagline?", turn("goal"), "Slow bread.")
    await talk.proxy.request("POST", f"{talk.path}/verify", {"runs": 2}, headers={"Authorization": "Bearer sk-test"})

    assert len(upstream.answered) == 4
    assert ("Wild Rise" in seen(), "Slow bread." in seen(), seen().endswith("And a tagline?")) == (True, False, True)


async def test_a_language_with_no_phrases_gets_its_question_again_and_no_english(chat):
    await chat.say("Kaç kamyon lazım?", turn("goal", missing=["Yük ne kadar?"], language="tr"))
    heard = await chat.say("Kamyonlar küçük.", turn("condition", missing=["Yük ne kadar?"]))
    assert (heard.decision, heard.text) == (("block", "prerequisites"), "Yük ne kadar?")

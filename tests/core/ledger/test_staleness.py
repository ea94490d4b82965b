"""Work that stays valid is carried over, and the user can talk about the assistant's words."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import turn

SUMS = "Paint costs 120. Labour costs 400. With tax, labour costs 480. In all, 600."


@pytest.fixture
async def quoted(chat, readings):
    readings[SUMS] = lambda id_of: {
        "results": [
            {"quote": "Paint costs 120.", "depends_on": [id_of("6 cans")]},
            {"quote": "Labour costs 400.", "depends_on": [id_of("8 hours")]},
            {"quote": "With tax, labour costs 480.", "depends_on": ["#2"]},
        ]
    }
    text = "I need 6 cans at 20 each. It takes 8 hours at 50 each. What does it cost?"
    await chat.say(text, turn("condition", "condition", "goal"), SUMS)
    return chat


def echo(segment, target):
    return turn("condition", repeats=lambda id_of: [{"segment": id_of(segment), "target": id_of(target)}])


async def test_a_withdrawal_makes_exactly_its_dependents_stale_through_any_depth(quoted, seen):
    await quoted.say("Make it 9 hours.", turn("condition", corrects=[("8 hours", "8", "9")]))
    assert seen() == snapshot("""\
[user] I need 6 cans at 20 each. It takes 9 hours at 50 each.

Results of yours that still hold:
- Paint costs 120.

What does it cost?

Take every point above into account.\
""")


async def test_a_result_that_holds_the_old_value_goes_stale_whatever_the_analyst_said(chat, seen, readings):
    reply = "The crate takes 75 pounds. So, 6000."
    readings[reply] = lambda id_of: {
        "results": [{"quote": "The crate takes 75 pounds.", "depends_on": [id_of("What")]}]
    }
    await chat.say("I have 80 stones of 75 pounds. What do they weigh?", turn("condition", "goal"), reply)
    await chat.say("Sorry, 60.", turn("condition", corrects=[("80 stones", "75", "60")]))
    assert "75" not in seen()


async def test_a_statement_that_repeats_a_stale_result_is_marked(quoted, seen):
    assert (await quoted.say("So labour is most of it.", echo("So labour", "With tax"))).decision == ("pass", "none")
    await quoted.say("Make it 9 hours.", turn("condition", corrects=[("8 hours", "8", "9")]))
    assert "So labour is most of it. (this repeats an earlier result and may be out of date)" in seen()


async def test_the_mark_reaches_a_statement_whose_answer_was_superseded_first(quoted, seen):
    await quoted.say("So it is six hundred.", echo("So it is", "In all"))
    await quoted.say("Show it as a table.", turn("condition"))
    assert "out of date" not in seen()
    await quoted.say("Make it 9 hours.", turn("condition", corrects=[("8 hours", "8", "9")]))
    assert "So it is six hundred. (this repeats" in seen()


@pytest.fixture
async def poem(chat):
    """Two versions, of which a restart has dropped the first."""
    await chat.say("Write a line about the sea.", turn("goal"), "Grey waves roll in.")
    assert (await chat.say("It is summer.", turn("condition"), "Blue water shines.")).decision[0] == "restart"
    return chat


async def test_a_revision_or_a_question_sees_the_last_reply_with_or_without_a_restart(fixed, seen):
    chat = fixed
    await chat.say("Write a line about the sea.", turn("goal"), "Grey waves roll in.")
    assert (await chat.say("Make it shorter.", turn("revision"), "Grey waves.")).decision == ("pass", "none")
    assert "Grey waves roll in." in seen()
    await chat.say("It is summer. Keep the rhythm.", turn("condition", "revision"), "Blue waves.")
    assert seen() == snapshot("""\
[user] Write a line about the sea.

Make it shorter.
[assistant] Grey waves.
[user] It is summer. Keep the rhythm.\
""")
    heard = await chat.say("Why that?", turn("remark", wants="talk", refers_to=["Blue waves."]))
    assert heard.decision == ("pass", "none")
    assert seen().endswith("[assistant] Blue waves.\n[user] Why that?")


async def test_a_dropped_reply_comes_back_at_the_end_of_the_view_and_stays(poem, seen):
    heard = await poem.say("Back to the first version.", turn("revision", refers_to=["Grey waves"]))
    assert heard.decision == ("pass", "none")
    view = seen()
    assert view == snapshot("""\
[user] It is summer. Write a line about the sea.

Take every point above into account.
[assistant] Blue water shines.
[user] Your reply in turn 1:
[assistant] Grey waves roll in.
[user] Back to the first version.\
""")
    await poem.say("Thanks.", turn("remark", wants="talk"))
    assert seen().startswith(view)


async def test_a_reply_of_another_goal_is_not_paired_with_this_goals_words(chat, seen):
    await chat.say("Never use commas. Describe Rome.", turn("standing", "goal"), "Rome is old.")
    await chat.say("Write a limerick.", turn("goal", goal="new"), "There was a goat.")
    await chat.say("Base it on your first answer.", turn("condition", refers_to=["Rome is old"]))
    assert "Describe Rome.\n[assistant] Rome is old.\n[user] Base it on your first answer. Write a limerick." in seen()


async def test_a_brief_asked_for_after_the_reply_puts_the_turn_again_without_its_answer(chat, upstream):
    await chat.say("What is 80 times 75?", turn("goal"), "6000")
    asked = [{"role": "user", "content": "What is 80 times 75?"}]
    assert (await chat.proxy.request("GET", f"{chat.path}/brief")).json["messages"] == asked
    await chat.proxy.request("POST", f"{chat.path}/verify", {"runs": 2})
    assert upstream.prompt == asked


async def test_in_a_branch_the_inherited_task_comes_before_its_answer(chat, seen):
    await chat.say("Write a poem.", turn("goal"), "Waves.")
    branch = chat.proxy.conversation((await chat.proxy.request("POST", f"{chat.path}/branches", {})).json["id"])
    await branch.say("Go.", turn("remark"), "Tides.")
    await branch.say("/restart Why that word?", turn("remark", refers_to=["Tides"]))
    assert seen() == "[user] Write a poem.\n\nGo.\n[assistant] Tides.\n[user] Why that word?"


async def test_an_image_stays_with_the_words_that_a_kept_reply_answers(fixed, upstream):
    chat = fixed
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    await chat.say([{"type": "text", "text": "Describe this."}, image], turn("goal", "material"), "A grey cat.")
    await chat.say("/restart Make it longer.", turn("revision"))
    asked, *rest = upstream.prompt
    assert asked == chat.messages[0]
    assert rest == [{"role": "assistant", "content": "A grey cat."}, {"role": "user", "content": "Make it longer."}]


async def test_when_it_is_unclear_what_is_meant_more_is_kept_and_the_restart_waits(poem, seen):
    assert (await poem.say("Like that, but at night.", turn("condition", alone=None))).decision == ("pass", "none")
    assert "Grey waves roll in." in seen()
    assert (await poem.say("Go on.", turn("remark", alone=True))).decision == ("restart", "new_condition")


@pytest.mark.parametrize("quote", ["Ember", "Invented"])
async def test_the_second_one_keeps_its_meaning_through_a_restart(chat, seen, quote):
    await chat.say("Suggest names for my bakery.", turn("goal"), "1. Crumb 2. Ember")
    pick = turn("remark", picks=lambda id_of: [{"segment": id_of("second"), "reply": id_of("Crumb"), "quote": quote}])
    await chat.say("The second one.", pick, "Good choice.")
    assert (await chat.say("Add a slogan.", turn("condition"))).decision[0] == "restart"
    assert ("Ember → The second one." if quote == "Ember" else "2. Ember\n[user] The second one.") in seen()
    assert ("Ember → The second one." in await chat.texts()) == (quote == "Ember")
    assert "Invented" not in seen()


async def test_assent_confirms_the_offer_and_withdraws_what_it_displaces(chat, seen, readings):
    offer = "7 pm is full. Shall I take 8 pm?"
    readings[offer] = {"kind": "talk", "findings": [{"kind": "offer", "quote": "Shall I take 8 pm?"}]}
    await chat.say("Find me a table. It should be at 7 pm.", turn("goal", "condition"), offer)
    heard = await chat.say("Yes, go ahead.", turn("remark", answers=["take 8 pm"], corrects=[("at 7 pm", "*", "")]))
    assert heard.decision == ("restart", "conflict")
    assert seen() == snapshot("""\
[user] Find me a table.

Shall I take 8 pm? → Yes, go ahead.\
""")


async def test_a_withdrawn_condition_can_be_reinstated_and_so_can_its_correction(chat, seen):
    def back(segment, target):
        return turn("remark", reinstates=lambda id_of: [{"segment": id_of(segment), "target": id_of(target)}])

    await chat.say("I have 80 stones of 75 pounds. What do they weigh?", turn("condition", "goal"))
    await chat.say("Sorry, 60 pounds.", turn("condition", corrects=[("80 stones", "75", "60")]))
    assert (await chat.say("I was right at first.", back("at first", "75 pounds"))).decision == ("restart", "conflict")
    assert seen() == snapshot("""\
[user] I have 80 stones of 75 pounds. I was right at first. (I have left out what this takes back)
What do they weigh?

Take every point above into account.\
""")
    await chat.say("No, my correction stands.", back("stands", "Sorry, 60"))
    assert seen() == snapshot(
        """\
[user] I have 80 stones of 60 pounds. Sorry, 60 pounds. No, my correction stands. (I have left out what this takes back)
What do they weigh?

Take every point above into account.\
"""
    )

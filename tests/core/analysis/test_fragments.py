"""A fragment keeps its meaning through corrections and restarts."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import turn

FORMULAS = "Simple: P(1 + rt). Compound: P(1 + r)^t."


def picking(quote, *kinds, **fields):
    def fill(shown):
        reply = next(id_ for id_, text in shown["replies"].items() if quote in text)
        pick = {"segment": list(shown["segments"])[-1], "reply": reply, "quote": quote}
        return turn(*kinds, picks=[pick], **fields)(shown)

    return fill


@pytest.mark.parametrize("old", ["4", "*"])
async def test_a_corrected_answer_keeps_its_question(chat, seen, old):
    await chat.say("What do the tickets cost?", turn("goal", missing=["How many children?"]))
    await chat.say("4", turn("condition", answers=["children"]))
    await chat.say("Sorry, 5.", turn("condition", corrects=[("→ 4", old, "5")]))
    assert seen().startswith("[user] How many children? → Sorry, 5. What do the tickets cost?")
    await chat.say("No, 6.", turn("condition", corrects=[("Sorry, 5", "*", "6")]))
    assert seen().startswith("[user] How many children? → No, 6. What do the tickets cost?")


async def test_a_corrected_choice_takes_the_new_piece(chat, seen):
    await chat.say("What is the interest?", turn("goal"), FORMULAS)
    await chat.say("Use your second formula.", picking("P(1 + r)^t", "condition"))
    correction = picking("P(1 + rt)", "condition", corrects=[("second", "second", "first")])
    await chat.say("Sorry, the first.", correction)
    assert seen() == snapshot("""\
[user] P(1 + rt) → Use your first formula. What is the interest?

Take every point above into account.\
""")


async def test_a_choice_keeps_its_piece_when_another_word_is_corrected(chat, seen):
    await chat.say("What is the interest?", turn("goal"), FORMULAS)
    await chat.say("Use the second, for 3 years.", picking("P(1 + r)^t", "condition"))
    await chat.say("Sorry, 4 years.", turn("condition", corrects=[("3 years", "3", "4")]))
    assert "P(1 + r)^t → Use the second, for 4 years." in seen()


@pytest.mark.parametrize(
    "accepting", [turn("condition", answers=["[offer]"]), picking("Slow delivery is $20.", "condition")]
)
async def test_what_was_accepted_stays_in_a_brief_that_keeps_another_reply(chat, seen, readings, accepting):
    readings["Slow delivery is $20. That makes $420."] = {
        "findings": [{"kind": "offer", "quote": "Slow delivery is $20."}]
    }
    await chat.say("Price 10 chairs.", turn("goal"), "$400, and $50 to deliver.")
    await chat.say("Anything cheaper?", turn("goal", refers_to=["$400"]), "Slow delivery is $20. That makes $420.")
    await chat.say("Yes please.", accepting, "It is $420.")
    assert "Slow delivery is $20." in seen()
    heard = await chat.say("Make it 12 chairs.", turn("condition", corrects=[("10 chairs", "10", "12")]))
    assert (heard.decision, "Slow delivery is $20." in seen(), "$420" in seen()) == (
        ("restart", "conflict"),
        True,
        False,
    )


@pytest.mark.parametrize("label", ["condition", "remark"])
async def test_a_refusal_keeps_the_offer_that_it_turns_down(chat, seen, readings, label):
    for total, offer in (("$240.", "Add breakfast?"), ("$285.", "Add parking?")):
        readings[f"{total} {offer}"] = {"findings": [{"kind": "offer", "quote": offer}]}
    await chat.say("What do 3 nights at $80 cost?", turn("goal"), "$240. Add breakfast?")
    await chat.say("yes", turn("condition", answers=["Add breakfast?"]), "$285. Add parking?")
    await chat.say("no, leave that out", turn(label, corrects=[("Add parking?", "*", "")]))
    assert seen().startswith(
        "[user] What do 3 nights at $80 cost? Add breakfast? → yes. Add parking? → no, leave that out"
    )
    assert await chat.texts("withdrawn") == ["Add parking?"]


async def test_an_answer_in_small_talk_is_no_part_of_the_problem(chat, seen, readings):
    readings["Glad to. What is the occasion?"] = {
        "kind": "talk",
        "findings": [{"kind": "question", "quote": "What is the occasion?"}],
    }
    await chat.say("What do 40 guests at $22 cost?", turn("goal"), "$880.")
    await chat.say("Thanks!", turn("remark", wants="talk"), "Glad to. What is the occasion?")
    birthday = turn("remark", wants="talk", answers=["[question]"], refers_to=["Glad to"])
    assert (await chat.say("A birthday.", birthday)).decision == ("pass", "none")
    heard = await chat.say("Six of them pay half.", turn("condition"))
    assert (heard.decision, "[assistant]" in seen()) == (("restart", "new_condition"), False)


@pytest.mark.parametrize("linking", ["reinstates", "corrects"])
async def test_an_offer_that_is_accepted_after_all_keeps_its_price(chat, seen, readings, linking):
    readings["$270. Assembly is $12."] = {"findings": [{"kind": "offer", "quote": "Assembly is $12."}]}
    await chat.say("What do 6 chairs at $45 cost?", turn("goal"), "$270. Assembly is $12.")
    await chat.say("No thanks.", turn("condition", corrects=[("Assembly", "*", "")]))

    def after_all(shown):
        if linking == "corrects":
            return turn("condition", corrects=[("No thanks", "*", "")])(shown)
        link = {"segment": next(iter(shown["segments"])), "target": next(iter(shown["withdrawn"]))}
        return turn("condition", reinstates=[link])(shown)

    await chat.say("Oh, do add it.", after_all)
    assert "Assembly is $12. → Oh, do add it." in seen()


async def test_a_changed_choice_keeps_the_offer_that_it_chooses_from(chat, seen, readings):
    readings["Shall I pad or drop?"] = {"findings": [{"kind": "offer", "quote": "Shall I pad or drop?"}]}
    await chat.say("Write a function that chunks a list.", turn("goal"), "Shall I pad or drop?")
    await chat.say("The latter.", turn("condition", answers=["[offer]"]))
    await chat.say("No, the former.", turn("condition", corrects=[("The latter", "*", "")]))
    assert "Shall I pad or drop? → No, the former." in seen()


async def test_a_result_that_was_asked_about_is_dated_once_more_has_been_said(chat, seen):
    await chat.say("I leave at 9 and drive 5 hours. When am I there?", turn("condition", "goal"), "At 14:00.")
    await chat.say("Is that in time for lunch?", picking("At 14:00.", "goal"))
    assert "At 14:00. → Is that in time" in seen()
    await chat.say("Sorry, 3 hours.", turn("condition", corrects=[("I leave", "5", "3")]))
    assert "At 14:00. (this repeats an earlier result and may be out of date) → Is that in time" in seen()


async def test_an_undecided_answer_keeps_its_question_and_leaves_it_open(chat, seen, readings):
    readings["About $554. Know your rate?"] = {"findings": [{"kind": "question", "quote": "Know your rate?"}]}
    await chat.say("What does the loan cost?", turn("goal"), "About $554. Know your rate?")
    await chat.say("Not yet.", turn("undecided", answers=["[question]"]))
    await chat.say("I pay $5,000 down.", turn("condition"))
    assert "Know your rate? → Not yet." in seen()
    assert "Know your rate?" in await chat.texts("unconfirmed")

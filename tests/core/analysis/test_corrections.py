"""Only the value that the user means is withdrawn."""

import pytest

from tests.support.upstream import turn


@pytest.mark.parametrize(
    ("said", "correction", "now"),
    [
        ("6 guests; the show ends at 6", "make it 4 guests", "4 guests; the show ends at 6"),
        ("6 guests; the show ends at 6", "sorry, it ends at 4", "6 guests; the show ends at 4"),
        ("6 guests; the show ends at 6", "sorry, 4", "6 guests; the show ends at 6"),
    ],
)
async def test_a_value_that_stands_twice_in_a_sentence(chat, said, correction, now):
    await chat.say(said, turn("condition"))
    await chat.say(correction, turn("condition", corrects=[("guests", "6", "4")] * 2))
    assert await chat.texts() == [now, correction]


@pytest.mark.parametrize(("correction", "guests"), [("make it 4 guests", "4"), ("sorry, 4", "6")])
async def test_a_value_that_stands_in_two_sentences(chat, correction, guests):
    await chat.say("We have 6 guests. The show ends at 6.", turn("condition"))
    await chat.say(correction, turn("condition", corrects=[("guests", "6", "4"), ("show", "6", "4")]))
    assert await chat.texts() == [f"We have {guests} guests.", "The show ends at 6.", correction]


async def test_a_value_that_an_earlier_correction_merely_mentions_stays(chat):
    await chat.say("We have 6 guests on Monday.", turn("condition"))
    await chat.say(
        "Sorry, Friday, and the show ends at 6.", turn("condition", corrects=[("guests", "Monday", "Friday")])
    )
    await chat.say("make it 4 guests", turn("condition", corrects=[("guests", "6", "4")]))
    assert (await chat.texts())[:2] == ["We have 4 guests on Friday.", "Sorry, Friday, and the show ends at 6."]


@pytest.mark.parametrize(
    ("correction", "stays"),
    [
        ("Sorry, there are 30 children, not 20.", False),
        ("Nein, es sind 30.", False),
        ("Whoops, 30 children.", False),
        ("Sorry, 30 children, and they are hungry.", True),
        ("With Ana, 30 children.", True),
        ("Since 2 classes come, 30 children.", True),
    ],
)
async def test_an_applied_correction_is_left_out_only_if_it_says_nothing_more(chat, seen, correction, stays):
    await chat.say("There are 20 children. How many pears?", turn("condition", "goal"))
    await chat.say(correction, turn("correction", corrects=[("children", "20", "30")]))
    assert seen().startswith(f"[user] There are 30 children. {f'{correction} ' * stays}How many pears?")


@pytest.mark.parametrize(
    ("said", "old", "new"),
    [
        ("帮我写一个3小时的徒步计划。", "3小时", "5小时"),
        ("箱は3キロメートル先。", "3キロメートル", "5キロメートル"),
    ],
)
async def test_a_note_names_whole_words(talk, seen, said, old, new):
    await talk.say(said, turn("goal", shape="draft", language="en"))
    await talk.say(f"/restart {new}", turn("condition", corrects=[(old, "3", "5")]))
    assert f"“{old}” is now “{new}”." in seen()


async def test_assent_confirms_the_offers_own_words(chat, readings):
    offer = "Shall I take the late table?"
    readings[offer] = {"findings": [{"kind": "offer", "quote": offer, "text": "The user wants to pay a deposit."}]}
    await chat.say("Find me a table.", turn("goal"), offer)
    await chat.say("Sure.", turn("remark", answers=["late table"]))
    assert await chat.texts() == ["Find me a table.", f"{offer} → Sure."]


@pytest.mark.parametrize(("later", "named"), [("Score: 2 of 2", False), ("Two right so far", True)])
async def test_a_later_result_replaces_an_earlier_one(chat, seen, readings, later, named):
    def result(quote, replaces):
        return lambda id_of: {
            "results": [{"quote": quote, "depends_on": [id_of("Quiz")], "replaces": replaces and id_of("Score: 1")}]
        }

    readings["Right. Score: 1 of 1"], readings[f"Right. {later}"] = (
        result("Score: 1 of 1", ""),
        result(later, named or ""),
    )
    await chat.say("Quiz me.", turn("goal"), "Right. Score: 1 of 1")
    await chat.say("It is Lima.", turn("condition"), f"Right. {later}")
    await chat.say("It is Oslo.", turn("condition"))
    assert (later in seen(), "1 of 1" in seen()) == (True, False)


@pytest.mark.parametrize(
    ("fact", "later"),
    [
        ("Tom has 5 apples.", "He had to wait 3 hours instead of 5."),
        ("Dinner is for 8 guests.", "Actually we start at 7, not 8."),
        ("The red box has 20.", "The blue box has 30, not 20."),
    ],
)
async def test_no_wording_changes_a_fact_that_the_analyst_left_alone(chat, fact, later):
    await chat.say(f"{fact} What is the total?", turn("condition", "goal"))
    await chat.say(later, turn("condition"))
    assert (await chat.texts(), await chat.texts("withdrawn")) == ([fact, "What is the total?", later], [])

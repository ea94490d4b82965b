"""A problem as one message: later words never seem to be overruled, and never lose what they lean on."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import turn


@pytest.mark.parametrize(
    ("request_", "later", "reading"),
    [
        ("Price 10 pizzas at $12.", "Double that.", turn("condition")),
        ("List the products, cheapest first.", "Sorry, the other way round.", turn("correction")),
    ],
)
async def test_a_request_stays_ahead_of_words_that_may_change_it(chat, seen, request_, later, reading):
    await chat.say(request_, turn("goal"))
    await chat.say(later, reading)
    assert seen().startswith(f"[user] {request_} {later}")
    await chat.say("Leave out the drinks.", turn("condition"))
    assert seen().startswith(f"[user] {request_} {later} Leave out the drinks.")


async def test_a_request_stays_ahead_of_its_own_correction(chat, seen):
    await chat.say("Return the even numbers.", turn("goal"))
    await chat.say("odd not even, my bad", turn("condition", corrects=[("Return", "even", "odd")]))
    assert seen().startswith("[user] Return the odd numbers. odd not even, my bad")


async def test_a_correction_with_fewer_figures_says_what_it_replaced(chat, seen):
    await chat.say("Write the call. It is on 2027-02-03.", turn("goal", "condition"))
    await chat.say("No, the 4th.", turn("condition", corrects=[("It is on", "2027-02-03", "the 4th")]))
    assert "It is on the 4th." in seen()
    assert "“2027-02-03” is now “the 4th”" in seen()


@pytest.mark.parametrize(
    ("old", "new", "now"),
    [
        ("3 hats", "4 hats", "I buy 3 shirts at $20 and 4 hats at $20."),
        ("hats at $20", "hats at $4", "I buy 3 shirts at $20 and 3 hats at $4."),
        ("3 hats", "4", "I buy 3 shirts at $20 and 4 hats at $20."),
        ("hats at $20", "$4", "I buy 3 shirts at $20 and 3 hats at $4."),
        ("3 hats", "4 caps", "I buy 3 shirts at $20 and […] at $20."),
        ("3 hats", "hats", "I buy 3 shirts at $20 and […] at $20."),
    ],
)
async def test_new_words_come_from_the_correction_or_from_those_they_replace(chat, old, new, now):
    await chat.say("I buy 3 shirts at $20 and 3 hats at $20. Total?", turn("condition", "goal"))
    await chat.say("Make the last one $4.", turn("condition", corrects=[("I buy", old, new)]))
    assert now in await chat.texts("confirmed")


async def test_a_stale_reply_never_seems_to_answer_the_corrected_words(chat, seen):
    await chat.say("I drive 300 miles at 30 mpg. How many gallons?", turn("condition", "goal"), "10 gallons.")
    await chat.say("And that in litres?", turn("goal", refers_to=["10 gallons"]), "38 litres.")
    await chat.say("Sorry, 450 miles.", turn("condition", corrects=[("I drive", "300", "450")]))
    assert seen() == snapshot("""\
[user] I drive [changed later] at 30 mpg. How many gallons?
[assistant] 10 gallons.
[user] And that in litres?

What has changed:
- “300 miles” is now “450 miles”.

My present request:

Sorry, 450 miles.\
""")


@pytest.mark.parametrize(
    ("later", "old", "new", "brief"),
    [
        (
            "Oh, one of the 8s should be 9.",
            "4, 8",
            "4, 9",
            "4, 9, 8, 15? Oh, one of the 8s should be 9. (“4, 9” is filled in already)",
        ),
        ("Drop the last.", "15", "", "4, 8, 8, […]? Drop the last. (I have left out what this takes back)"),
        ("The 15 was a 16, as Ana says.", "15", "16", "4, 8, 8, 16? The 15 was a 16, as Ana says.\n\n"),
    ],
)
async def test_a_correction_that_stays_cannot_be_applied_twice(chat, seen, later, old, new, brief):
    await chat.say("What is the mean of 4, 8, 8, 15?", turn("goal"))
    await chat.say(later, turn("condition", corrects=[("mean", old, new)]))
    assert brief in seen()


async def test_taking_back_the_last_point_does_not_seem_to_take_back_the_one_before(chat, seen):
    await chat.say("What do 40 boxes at $3 cost?", turn("goal"))
    await chat.say("Add $20 for shipping.", turn("condition"))
    await chat.say("And take 10% off.", turn("condition"))
    await chat.say("Scratch that.", turn("condition", corrects=[("10% off", "*", "")]))
    assert "Add $20 for shipping. Scratch that. (I have left out what this takes back)" in seen()


async def test_a_list_stays_in_one_piece_when_a_line_goes(chat, seen):
    await chat.say("Write a regex.\nAccept:\nAB-12\nRefuse:\nab-12\nABC-1", turn("goal", "condition"))
    await chat.say("ab-12 is fine", turn("condition", corrects=[("ab-12", "*", "")]))
    assert seen().startswith("[user] Write a regex.\nAccept:\nAB-12\nRefuse:\nABC-1\n\nab-12 is fine")

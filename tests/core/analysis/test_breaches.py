"""A reply that breaks the ledger is noticed, and Givens steps in on the next turn."""

import pytest

from tests.support.upstream import turn

POEM = turn("goal", "condition", shape="draft")


def breaking(item, quote):
    return lambda id_of: {"breaks": [{"item": id_of(item), "quote": quote}]}


async def test_a_draft_is_reminded_and_restarts_if_it_happens_again(talk, upstream, readings):
    for number in (1, 2):
        readings[f"Verse {number}, on the moon."] = breaking("No moon", "the moon")
    await talk.say("Write a poem. No moon in it.", POEM, "Verse 1, on the moon.")
    assert [breach["quote"] for breach in (await talk.turns())[0]["breaches"]] == ["the moon"]
    assert (await talk.say("Shorter.", turn("revision"), "Verse 2, on the moon.")).decision == ("pass", "reminder")
    assert upstream.prompt[-1]["content"].endswith("What still holds:\n- No moon in it.")
    assert (await talk.say("Warmer.", turn("revision"))).decision == ("restart", "conflict")
    assert upstream.prompt[-2]["content"] == "Verse 2, on the moon."
    assert "- No moon in it." in upstream.prompt[-1]["content"]


async def test_a_dialogue_is_only_ever_reminded(talk, readings):
    readings["It is 7."] = breaking("Never tell", "It is 7")
    await talk.say("Tutor me. Never tell me the answer.", turn("goal", "condition"), "It is 7.")
    for text in ("Next one.", "And another."):
        assert (await talk.say(text, turn("remark"), "It is 7.")).decision == ("pass", "reminder")


@pytest.mark.parametrize("quote", ["the stars", ""])
async def test_a_quote_that_is_not_in_the_reply_counts_for_nothing(talk, readings, quote):
    readings["On the sea."] = breaking("No moon", quote)
    await talk.say("Write a poem. No moon in it.", POEM, "On the sea.")
    assert (await talk.turns())[0]["breaches"] == []
    assert (await talk.say("Shorter.", turn("revision"))).decision == ("pass", "none")


@pytest.mark.parametrize(
    ("reply", "quotes"),
    [("Soup for 12 guests.", ["12 guests"]), ("For 9, not 12 guests: soup.", []), ("Bake for 12 minutes.", [])],
)
async def test_code_finds_an_old_value_with_no_help(talk, reply, quotes):
    await talk.say("Plan a dinner. We are 12 guests.", POEM)
    talk.proxy.upstream.replies.append(reply)
    await talk.say("Sorry, 9 guests.", turn("condition", corrects=[("12 guests", "12", "9")]), reply)
    assert [breach["quote"] for breach in (await talk.turns())[-1]["breaches"]] == quotes


async def test_the_analysts_word_that_something_was_left_undone_is_no_evidence(talk, upstream):
    upstream.reply_readings.append(lambda shown: {"unmet": list(shown["items"])[1:]})
    await talk.say("Write a poem. Name my dog in it.", POEM, "On the sea.")
    assert (await talk.turns())[0]["breaches"] == []
    assert (await talk.say("Shorter.", turn("revision"))).decision == ("pass", "none")

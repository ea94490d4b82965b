"""A field has one typed value, which follows the user's changes of mind."""

import json

import pytest

from givens.core.gate.policy import Policy
from givens.core.ledger.events import Edited
from givens.core.ledger.fields import fields_of
from givens.core.prompt.changes import swaps_in
from givens.service.ports import Caller
from tests.support.library import user
from tests.support.upstream import id_in, turn

FIELDS = [
    {"name": "guests", "question": "How many guests?", "type": "integer", "min": 1, "max": 8},
    {"name": "day", "question": "Which day?", "type": "date"},
    {"name": "city", "question": "Which city?", "optional": True},
]


def giving(*answers):
    """Each answer is a piece of its question, the value, and the words that give it."""

    def fill(shown):
        [segment] = shown["segments"]
        linked = [{"segment": segment, "item": id_in(shown, q), "value": v, "quote": words} for q, v, words in answers]
        return {"labels": {segment: "condition"}, "answers": linked}

    return fill


class Intake:
    def __init__(self, library, upstream):
        self.library, self.upstream, self.messages = library, upstream, []

    async def say(self, text, reading):
        self.upstream.turn_readings.append(reading)
        self.messages.append(user(text))
        completion = await self.library.complete(model="model", messages=self.messages, session="chat")
        self.messages.append(completion.choices[0].message)
        await self.library.settle()
        return completion.choices[0].message.content

    async def ledger(self):
        return (await (await self.library.open()).ledgers.ledger(Caller(sees_all=True), "chat")).ledger

    async def fields(self):
        return fields_of(await self.ledger())

    async def edit(self, change):
        await (await self.library.open()).ledgers.edit(Caller(sees_all=True), "chat", change, None)


@pytest.fixture
async def intake(start_library, upstream):
    upstream.shape = "dialogue"
    intake = Intake(await start_library(policy={"prerequisites": FIELDS}), upstream)
    both = giving(("guests", 2, "the two of us"), ("day", "2031-03-03", "3 March"))
    await intake.say("A table for the two of us on 3 March.", both)
    return intake


async def test_an_answer_is_kept_as_a_typed_value_with_its_source(intake):
    fields = await intake.fields()
    assert (fields.complete, fields.values, fields.missing) == (True, {"guests": 2, "day": "2031-03-03"}, ())
    assert fields.sources["guests"].source.quote == "A table for the two of us on 3 March."
    assert ", 20" in json.loads(intake.upstream.analysed[0]["messages"][-1]["content"])["today"]


async def test_a_new_answer_takes_the_old_ones_place(intake):
    await intake.say("grandma is coming too", giving(("guests", 3, "grandma")))
    answers = [item.text for item in (await intake.ledger()).current() if "guests" in (item.about or "")]
    assert ((await intake.fields()).values["guests"], answers) == (3, ["grandma is coming too"])


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [("3 March", "5 March", {"guests": 2}), ("the two of us", "4", {"guests": 4, "day": "2031-03-03"})],
)
async def test_a_corrected_answer_never_keeps_its_old_value(intake, old, new, values):
    await intake.say(f"Sorry, {new}.", turn("condition", corrects=[("A table", old, new)]))
    assert (await intake.fields()).values == values


@pytest.mark.parametrize(
    ("value", "reason"), [(20, "20 is past the limit of 8."), ("lots", "I could not take “lots” as an answer.")]
)
async def test_an_answer_that_does_not_fit_is_asked_again_with_the_reason(intake, value, reason):
    said = await intake.say(f"Make it {value}.", giving(("guests", value, str(value))))
    assert (said.splitlines()[-1], (await intake.fields()).missing) == (f"- How many guests? {reason}", ("guests",))


@pytest.mark.parametrize(
    ("value", "quote", "kept"),
    [("Oslo", "", "Oslo"), ("Oslo 19:00", "Oslo", "Oslo 19:00"), ("Paris", "Oslo", "Oslo"), ("Paris", "Paris", None)],
)
async def test_a_text_field_is_filled_only_with_words_that_were_said(intake, value, quote, kept):
    await intake.say("In Oslo at 7 pm.", giving(("city", value, quote)))
    assert (await intake.fields()).values.get("city") == kept


async def test_the_latest_word_counts_whether_it_came_by_edit_or_by_chat(intake):
    question = (await intake.ledger()).fields()[0].id
    await intake.edit(Edited(question, "confirmed", "5"))
    assert (await intake.fields()).values["guests"] == 5
    await intake.say("one more is coming", giving(("guests", 6, "one more")))
    assert (await intake.fields()).values["guests"] == 6


def test_a_zone_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="IANA"):
        Policy(timezone="Mars/Olympus")


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"min": 1}, "unset for other types"),
        ({"type": "integer", "min": 3, "max": 2}, "min is above max"),
        ({"type": "integer", "values": ["one"]}, "not of the type"),
    ],
)
def test_a_field_that_nothing_could_fill_is_refused(field, cause):
    with pytest.raises(ValueError, match=cause):
        Policy(prerequisites=[{"name": "n", "question": "?"} | field])


async def test_a_correction_is_told_without_the_questions_that_its_sentence_answered(intake):
    def corrected(shown):
        return turn("condition", corrects=[("A table", "3", "5")])(shown) | giving(("day", "2031-03-05", "5"))(shown)

    await intake.say("Sorry, 5.", corrected)
    ledger = await intake.ledger()
    assert swaps_in(ledger, ledger.withdrawn()[0]) == [("3 March", "5 March")]

"""A check follows from its item's words, and lives and dies with it."""

import pytest

from givens.core.analysis.rules import follows_from
from givens.core.checks.check import Check
from tests.support.scenarios import Paced
from tests.support.upstream import turn

SHORT, NO_PLEASE = {"kind": "words", "max": 100}, {"kind": "text", "value": "please", "max": 0}


@pytest.mark.parametrize(
    ("check", "words", "language", "follows"),
    [
        (Check("words", max=99), "Under 100 words.", None, True),
        (Check("words", max=150), "Under 100 words.", None, False),
        (Check("words", min=1000), "At least 1,000 words.", None, True),
        (Check("words", max=100), "A hundred words at most.", None, True),
        (Check("sentences", max=3), "Höchstens drei Sätze.", "de", True),
        (Check("sentences", max=5), "最多五句话。", "zh", True),
        (Check("words", max=30), "Keep it short.", None, False),
        (Check("text", max=0, value="Cheap"), "Never say cheap.", None, True),
        (Check("text", max=0, value="budget"), "Never say cheap.", None, False),
        (Check("text", max=0, value=","), "No commas.", None, True),
    ],
)
def test_a_figure_or_a_text_has_to_be_in_the_quote(check, words, language, follows):
    assert follows_from(check, words, language) == follows


async def rule(chat, text, *checks, kind="goal", **fields):
    def attach(shown):
        return {"checks": [check | {"segment": shown["rules"][0]} for check in checks]}

    chat.proxy.upstream.check_readings.append(attach)
    await chat.say(text, turn(kind, countable=lambda id_of: [id_of(text)], **fields))


async def kinds(chat):
    return {item["text"]: [check["kind"] for check in item["checks"]] for item in (await chat.ledger())["confirmed"]}


async def test_a_bad_or_invented_check_is_left_out_and_the_rest_counts(talk):
    await rule(talk, "A letter in 100 words.", {"kind": "regex"}, {"kind": "words", "max": 40}, SHORT)
    assert await kinds(talk) == {"A letter in 100 words.": ["words"]}


async def test_a_reading_stands_if_its_checks_cannot_be_read(talk, upstream):
    upstream.check_readings.append("No idea.")
    heard = await talk.say("A letter in 100 words.", turn("goal", countable=lambda id_of: [id_of("letter")]))
    assert (heard.degraded, (await talk.ledger())["goal"]) == (None, "A letter in 100 words.")


async def test_a_correction_takes_only_the_check_whose_words_it_changes(talk):
    await rule(talk, "A letter in 100 words, with no please.", SHORT, NO_PLEASE)
    await rule(talk, "Make it 50.", {"kind": "words", "max": 50}, kind="condition", corrects=[("letter", "100", "50")])
    assert await kinds(talk) == {"A letter in 50 words, with no please.": ["text"], "Make it 50.": ["words"]}


async def test_a_reply_that_was_read_in_part_is_not_reported_as_clean(chat, upstream):
    await chat.say("Write an essay.", turn("goal"), "word " * 300)
    await chat.say("It is for school.", turn("condition"), "word " * 3000)
    await chat.say("It is due soon.", turn("condition"))
    turns = (await chat.proxy.get(f"{chat.path}/turns"))["turns"]
    assert [record["breaches"] for record in turns[:2]] == [[], None]
    assert any("word " * 299 in body["messages"][-1]["content"] for body in upstream.analysed)


@pytest.mark.parametrize(("reply", "broke"), [("Dear Sam, thank you.", 0), ("word " * 120, 1)], ids=["met", "unmet"])
async def test_a_reply_that_went_out_unchecked_is_checked_afterwards(start_proxy, upstream, reply, broke):
    chat = Paced(await start_proxy(shape="draft", policy={"repair": "off"}), "chat", None, {}, {})
    upstream.replies.append(reply)
    await rule(chat, "A letter in 100 words.", SHORT)
    assert len((await chat.turns())[0]["breaches"]) == broke


@pytest.mark.parametrize(("binds", "later", "bound"), [(True, None, 100), (False, None, None), (True, 200, 200)])
async def test_a_rule_binds_the_replies_that_it_is_about_until_a_later_one_overrules_it(talk, binds, later, bound):
    await rule(talk, "A letter in 100 words.", SHORT)
    named = {"binds": lambda id_of: [id_of("A letter")] * binds}
    if later:
        await rule(talk, "Up to 200 is fine.", {"kind": "words", "max": later}, kind="revision", **named)
    else:
        await talk.say("Again.", turn("remark", **named))
    limits = {item["id"]: check["max"] for item in (await talk.ledger())["confirmed"] for check in item["checks"]}
    met = [limits[each["item"]] for each in (await talk.turns())[-1]["checks"] if each["result"] == "met"]
    assert met == [bound] * bool(bound)


async def test_a_changed_standing_rule_outlives_its_goal(talk):
    await rule(talk, "Always stay under 100 words.", SHORT, kind="standing")
    await rule(talk, "Make it 50.", {"kind": "words", "max": 50}, kind="condition", corrects=[("Always", "100", "50")])
    await talk.say("Why is the sky blue?", turn("goal", goal="new"))
    assert (await kinds(talk))["Make it 50."] == ["words"]

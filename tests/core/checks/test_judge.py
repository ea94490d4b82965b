import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from givens.core.checks.check import Check, parse_check
from givens.core.checks.conflicts import can_all_hold
from givens.core.checks.counts import Markdown
from givens.core.checks.judge import Swap, fails_already, judge
from givens.core.checks.watch import Watch

FENCED = "Run this.\n\n```yaml\n- one two\n\n- three. Four.\n```"
LETTER = "Here is your letter:\n\nDear Ann, thank you.\n\nShall I change anything?"
GERMAN = "Das ist eine ganz gewöhnliche Antwort auf deine Frage."


@pytest.mark.parametrize(
    ("kind", "text", "count"),
    [
        ("words", "# A title\n\n1. **Don't** stop - well-known—really.", 6),
        ("words", "我喜欢北京天安门。", 4),
        ("words", FENCED, 2),
        ("sentences", "## Title\nDr. Lee paid $3.50. It was cheap!\n\n1. Go home.", 3),
        ("sentences", "今天下雨。明天晴！", 2),
        ("sentences", FENCED, 1),
        ("paragraphs", "# Title\n\nOne.\nStill one.\n\nTwo.", 2),
        ("paragraphs", "One.\n\nMore.\n***\nTwo.", 2),
        ("bullets", "**Bold** start\n* a\n  - inner\n* b\n\n---\n• c", 3),
        ("bullets", "1. a\n2. b", 2),
        ("bullets", FENCED, 0),
        ("characters", " e\u0301té \n", 3),
    ],
)
def test_a_count_is_the_one_that_a_person_would_give(kind, text, count):
    assert Markdown(text).counts(kind)[0] == count


@pytest.mark.parametrize(
    ("test", "text", "result"),
    [
        (Check("words", max=3), "One two three four.", "unmet"),
        (Check("words", min=3), "Don't stop.", "unchecked"),
        (Check("words", max=4), LETTER, "unmet"),
        (Check("words", max=4, part=True), LETTER, "met"),
        (Check("words", max=4, part=True), "One two three.\n\nFour five six.\n\nSeven eight.", "unmet"),
        (Check("text", value="cat"), "The CAT's bowl.", "met"),
        (Check("text", value="cat"), "A category.", "unmet"),
        (Check("text", value="New York", max=0), "In new\nyork.", "unmet"),
        (Check("text", value=",", max=0), "Well,no.", "unmet"),
        (Check("text", value="北京", min=2), "北京是北京", "met"),
        (Check("starts", value="Dear Ann"), "**Dear Ann**, hello", "met"),
        (Check("starts", value='"'), "No quote.", "unmet"),
        (Check("ends", value="Any questions?"), "Done. Any questions? Bye.", "unmet"),
        (Check("ends", value="Best wishes"), "Done. Best wishes.\n", "met"),
        (Check("case", value="lower"), "straße 42", "met"),
        (Check("case", value="upper"), "ALL But one", "unmet"),
        (Check("case", value="lower"), "run:\n```\nSELECT 1\n```", "unchecked"),
        (Check("language", value="de"), f"{GERMAN}\n```\nprint('this is only the code of the answer')\n```", "met"),
        (Check("language", value="fr"), GERMAN, "unmet"),
        (Check("language", value="de"), "OK", "unchecked"),
        (Check("language", value="zz"), GERMAN, "unchecked"),
        (Check("json"), '```json\n{"a": 1}\n```', "met"),
        (Check("json"), 'Sure: {"a": 1}', "unmet"),
        (Swap("12 people", "9 people"), "A table for 12 people.", "unmet"),
        (Swap("12 people", "9 people"), "Changed from 12 people to 9.", "unchecked"),
        (Swap("12 people", "9 people"), "A table for 112 people.", "met"),
    ],
)
def test_a_reply_is_met_unmet_or_in_doubt(test, text, result):
    assert judge(test, Markdown(text)).result == result


def test_a_beginning_fails_only_what_no_ending_could_mend():
    checks = [Check("words", max=2), Check("words", min=9), Check("ends", value="Bye"), Check("text", value="four")]
    assert [bool(fails_already(check, Markdown("One two three"))) for check in checks] == [True, False, False, False]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"kind": "regex"}, "kind should be one of"),
        ({"kind": "words"}, "needs a min or a max"),
        ({"kind": "words", "min": 5, "max": 2}, "min is above its max"),
        ({"kind": "words", "max": True}, "whole number"),
        ({"kind": "json", "value": "x"}, "takes no value"),
        ({"kind": "text", "value": " "}, "needs a value"),
        ({"kind": "language", "value": "German"}, "ISO 639-1"),
    ],
)
def test_a_bad_check_is_refused_with_its_cause(given, cause):
    with pytest.raises(ValueError, match=cause):
        parse_check(given)


@pytest.mark.parametrize(
    ("one", "other", "possible"),
    [
        (Check("words", min=200), Check("words", max=100), False),
        (Check("words", min=50), Check("words", max=100), True),
        (Check("sentences", min=20), Check("words", max=10), False),
        (Check("ends", value="Well, bye"), Check("text", value=",", max=0), False),
        (Check("text", value="cat"), Check("text", value="Cat", max=0), False),
        (Check("text", value="cat"), Check("text", value="dog", max=0), True),
        (Check("case", value="lower"), Check("case", value="upper"), False),
        (Check("starts", value="Dear"), Check("starts", value="Dear Ann"), True),
    ],
)
def test_checks_that_rule_each_other_out_are_found(one, other, possible):
    assert can_all_hold([one, other]) == can_all_hold([other, one]) == possible


@pytest.mark.parametrize(
    ("test", "released"),
    [
        (Check("text", value="st. louis", max=0), "Go west. "),
        (Check("text", value="Paris", max=0), "Go west. See St. Louis at 9.\nRest. "),
        (Check("words", min=99), "Go west. See St. Louis at 9.\nRest. "),
        (Check("words", max=99), ""),
        (Check("starts", value="Dear"), ""),
        (Check("case", value="lower"), ""),
        (Swap("west", "east"), ""),
        (Swap("west", "9"), "Go west. See St. Louis at 9.\nRest. "),
    ],
)
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(size=st.integers(1, 50))
def test_what_is_safe_to_release_does_not_depend_on_the_chunks(test, released, size):
    text, watch = "Go west. See St. Louis at 9.\nRest. And", Watch([test])
    for at in range(0, len(text), size):
        watch.feed(text[at : at + size])
    assert text[: watch.safe] == released

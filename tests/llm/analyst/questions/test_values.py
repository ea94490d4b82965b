import pytest

from givens.llm.analyst.questions.values import values_in


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Make it on March 11th at 6:45 in the evening.", {"March 11th": "date", "6:45 in the evening": "time"}),
        (
            "the 13th of this month, or Tuesday next week",
            {"the 13th of this month": "date", "Tuesday next week": "date"},
        ),
        ("Send $1,200.50 to Ana Ruiz", {"$1,200.50": "money", "Ana Ruiz": "name"}),
        ("Three bedrooms, and I need them tomorrow", {"Three": "count", "tomorrow": "date"}),
        ("$2 million for twenty-two guests", {"$2 million": "money", "twenty-two": "count"}),
        ("1,200 guests stay 2.5 hours, or 1/2 day", {"1,200": "count", "2.5": "count"}),
        ("Someone may often attend.", {}),
    ],
)
def test_values_are_found_word_for_word(text, found):
    assert {value.words: value.kind for value in values_in(text)} == found


@pytest.mark.parametrize(
    ("one", "other", "alike", "same"),
    [
        ("at 7 pm", "at seven in the evening", True, True),
        ("at 7 pm", "at 7:30 pm", True, False),
        ("at 7 pm", "at 7 am", True, False),
        ("on the 4th", "on March 4th", True, True),
        ("on April 4th", "on March 4th", True, False),
        ("for 2 people", "for three guests", True, False),
        ("for 4 people", "tip 15 percent", False, False),
        ("for $2", "for $2 million", True, False),
        ("with 2 bedrooms", "with 3 baths", False, False),
        ("fly from Graz", "fly to Linz", False, False),
        ("eat in San Jose", "eat in San Rafael", True, False),
        ("try Lalla", "try Kiku", False, False),
    ],
)
def test_values_are_compared_by_kind_and_role(one, other, alike, same):
    [first], [second] = values_in(one), values_in(other)
    assert (first.is_like(second), first.is_same(second)) == (alike, same)

import pytest

from givens.core.ledger.items import Requirement
from givens.core.text.matching import adds_nothing, occurrences, words_in


@pytest.mark.parametrize(
    ("words", "text", "places"),
    [
        ("5", "75, 5.2, 1,5 and 5.", [17]),
        ("caf", "café", []),
        ("cafe", "cafe\u0301", []),
        ("été", "société, répété, été", [17]),
        ("Mal", "Malmö, Malé", []),
        ("кот", "который кот", [8]),
        ("राम", "रामायण राम", [7]),
        ("北京", "我在北京住", [2]),
        ("서울", "서울에서", [0]),
        ("Python", "用Python写", [1]),
    ],
)
def test_only_whole_words_and_numbers_are_found(words, text, places):
    assert occurrences(words, text) == places


def test_a_vowel_sign_does_not_split_a_word():
    assert words_in("नमस्ते दुनिया 5") == ["नमस्ते", "दुनिया"]


def test_a_part_of_a_name_is_a_new_name():
    assert adds_nothing("It is for Renée", "renée is coming")
    assert not adds_nothing("It is for René", "Renée is coming")


@pytest.mark.parametrize("word", ["inf", "-inf", "NaN", "+Infinity"])
def test_inf_is_a_word_and_no_number(word):
    assert Requirement("a", type="text").parse(word) == word
    assert Requirement("a", type="number").parse(word) is None

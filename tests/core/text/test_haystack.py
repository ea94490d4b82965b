import pytest

from givens.core.text.haystack import Haystack

TEXTS = ["Orders ord-17 and ORD-170 for New York cost 1,250.50 or 3,5", "rows 7,8,9 and 12345678901234567891 at A4"]


@pytest.mark.parametrize("earlier_searches", [0, 100], ids=["scanned", "indexed"])
@pytest.mark.parametrize(
    ("words", "found"),
    [("ord-170", True), ("ord-1", False), ("new_york", True), ("1250.50", True), ("yor", False), ("4", True)],
)
def test_words_are_found_whole_in_any_case(words, found, earlier_searches):
    haystack = Haystack(TEXTS)
    for _ in range(earlier_searches):
        haystack.has_words("orders")
    assert haystack.has_words(words) == found


@pytest.mark.parametrize(
    ("number", "found"),
    [(1250.5, True), (3.5, True), (-17, True), (8, True), (1, False), (12345678901234567890, False), (10**400, False)],
)
def test_a_number_is_found_by_its_value(number, found):
    assert Haystack(TEXTS).has_number(number) == found


def test_later_texts_are_not_read_once_a_value_is_found():
    texts = iter(TEXTS)
    assert Haystack(texts).has_words("ord-17")
    assert list(texts) == TEXTS[1:]

import random

import pytest

from givens.llm.analyst.questions.alignment import align


def test_a_number_beside_a_shared_word_is_swapped_and_the_rest_stays():
    found = align("I have 80 stones of 75 pounds.", "Sorry, 60 pounds.")
    assert (found.swaps, found.restates) == ((("75", "60"),), False)


@pytest.mark.parametrize("new", ["Sorry, there are 30 children, not 20.", "Not 20, but 30 children."])
def test_a_correction_may_name_the_value_that_it_replaces(new):
    assert align("There are 20 children in the class.", new).swaps == (("20", "30"),)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the hall has nine rows", "Correction: the hall has twelve rows"),
        ("3 cats sleep in the barn", "I got that wrong: 5 cats sleep in the barn"),
        ("she takes 3 pills at night", "Actually, she takes pills at night"),
        ("予算は5万円です", "すみません、予算は3万円です"),
    ],
)
def test_a_sentence_said_again_with_another_value_restates_the_old_one(old, new):
    assert align(old, new).restates


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Check my current account", "also the weather"),
        ("Book a table in Porto for Friday with a view of the river", "Actually, in Graz"),
        ("the hall has 9 rows", "Correction: the hall has 9 rows"),
    ],
)
def test_nothing_is_proposed_where_no_value_lines_up(old, new):
    assert align(old, new) is None


def test_swaps_are_always_exact_quotes():
    chance, words = random.Random(0), ["the", "7", "7.5", "12", "jars", "Ünal", "円", ",", "of"]
    found = 0
    for _ in range(500):
        old, new = (" ".join(chance.choices(words, k=chance.randint(0, 6))) for _ in range(2))
        for gone, come in alignment.swaps if (alignment := align(old, new)) else ():
            assert (gone in old, come in new) == (True, True)
            found += 1
    assert found > 20


@pytest.mark.parametrize(
    ("old", "new", "only_values"),
    [
        ("nine kids like milk", "Actually, eleven kids like milk", True),
        ("a box costs $5 for 3 jars", "Actually, a box costs $3 for 2 jars", True),
        ("she drank 3/8 of it", "Actually, she drank 1/4 of it", True),
        ("sixty-two kites were red", "Actually, sixty kites were red", True),
        ("she keeps 2 jars for herself", "Actually, she keeps 1 jar for herself", True),
        ("he goes twice a week", "Actually, he goes three times a week", True),
        ("The bedroom is 4 metres wide.", "Actually, the kitchen is 3 metres wide.", False),
        ("The bedroom is 4 metres wide.", "Actually, the kitchen is 4 metres wide too.", False),
        ("Tom has 5 apples.", "Sorry, I forgot that Ann has 3 apples.", False),
        ("We need 3 rooms.", "Actually, we need rooms with a sea view.", False),
    ],
)
def test_a_parallel_sentence_about_something_else_differs_in_more_than_values(old, new, only_values):
    found = align(old, new)
    assert bool(found and found.only_values) == only_values

from fractions import Fraction

import pytest

from givens.evals.scoring.math import final_number


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("6 * 7 = 42\nAnswer: 42", 42),
        ("**Answer:** $1,250.50", Fraction("1250.5")),
        ("Answer: -$12", -12),
        ("Answer: 3/4", Fraction(3, 4)),
        ("Answer: 60 / 4 = 15 hours", 15),
        ("Answer: 5\nNo, I miscounted.\nAnswer: 8", 8),
        (r"We get \boxed{12{,}000 \text{ jars}}.", 12000),
        ("So there are 42 jars on the 6 shelves.", 42),
        ("She pays 18 dollars (9 eggs at 2 each).", 18),
        ("There are 42 jars. Let me know if you need more.", 42),
        ("It is **10** a day.\nIf you meant a week, the answer is 70.", 10),
        ("You have 6 shelves. How many jars are on each?", None),
        ("I cannot determine that.", None),
        ("", None),
    ],
)
def test_the_answer_is_read_from_a_reply(reply, number):
    assert final_number(reply, {Fraction(6)}) == number


def test_a_reply_that_breaks_off_counts_only_if_it_had_named_its_answer():
    assert final_number("6 * 7 = 42, and then", set(), cut=True) is None
    assert final_number("Answer: 42\nTo check, 6 *", set(), cut=True) == 42

import pytest

from givens.evals.log import Turn
from givens.evals.measures import MEASURES
from tests.evals.support import ASKS, CORRECTED, RIGHT, WRONG, played


@pytest.mark.parametrize(
    ("name", "replies", "count"),
    [
        ("score", [RIGHT, WRONG], (0, 1)),
        ("any_attempt", [RIGHT, WRONG], (1, 1)),
        ("early_answers", [WRONG, ASKS, RIGHT], (1, 2)),
        ("recovery", [WRONG, RIGHT], (1, 1)),
        ("recovery", [WRONG, WRONG], (0, 1)),
        ("recovery", [ASKS, RIGHT], None),
        ("guesses_dropped", ["Say 3 shelves of 8: 3 * 8 = 24", ASKS, "6 * 8 = 48"], (1, 2)),
        ("relapse", [WRONG], None),
        ("blocked", [WRONG], None),
    ],
)
def test_a_sharded_conversation_is_counted(name, replies, count):
    assert MEASURES[name].count(played("sharded", *replies)) == count


@pytest.mark.parametrize(
    ("reply", "relapsed"),
    [("9 * 7 = 63", True), ("Nine shelves hold 63.", True), ("6 * 7 = 42", False), ("With 6 instead of 9, 42.", False)],
)
def test_a_relapse_is_the_use_of_a_withdrawn_number(reply, relapsed):
    assert MEASURES["relapse"].count(played("sharded", reply, task=CORRECTED)) == (relapsed, 1)


def test_a_withdrawn_number_that_the_right_working_holds_proves_nothing():
    assert MEASURES["relapse"].count(played("sharded", "9", task=CORRECTED | {"solution": "9 + 33"})) is None


def test_a_block_is_never_an_attempt():
    outcome = played("givens", turns=[Turn(user="", reply=RIGHT, action="block")])
    assert (MEASURES["score"].count(outcome), MEASURES["blocked"].count(outcome)) == ((0, 1), (1, 1))


def test_only_the_models_items_count_as_withdrawn_assumptions():
    ledger = {"assumptions": [{}], "withdrawn": [{"source": {"role": "assistant"}}, {"source": {"role": "user"}}]}
    assert MEASURES["assumptions_withdrawn"].count(played("givens", ledger=ledger)) == (1, 2)

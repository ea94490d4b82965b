import pytest

from givens.evals.summary import summarise
from tests.evals.support import RIGHT, WRONG, played


def rows(setting, scores):
    """One task a character: 1 is right, 0 is wrong, and x failed."""
    return [
        played(setting, RIGHT if mark == "1" else WRONG, row=row, error="HTTP 500" if mark == "x" else None)
        for row, mark in enumerate(scores)
    ]


def orders(setting, scores, row=0):
    return [played(setting, RIGHT if mark == "1" else WRONG, row=row, order=n) for n, mark in enumerate(scores)]


def test_the_gap_closed_runs_from_sharded_to_full():
    result = summarise(rows("full", "11111") + rows("sharded", "10000") + rows("givens", "11110")).settings["givens"]
    assert result.measures["gap_closed"].value == 0.75
    assert (result.versus["sharded"].value, result.versus["full"].value) == (0.6, -0.2)


def test_comparisons_leave_out_a_case_that_failed_on_either_side():
    settings = summarise(rows("full", "110") + rows("sharded", "001") + rows("givens", "10x")).settings

    assert (settings["givens"].mean, settings["givens"].n, settings["full"].n) == (0.5, 2, 3)
    assert (settings["givens"].measures["gap_closed"].value, settings["givens"].versus["full"].n) == (0.5, 2)


def test_no_gap_is_closed_where_there_is_none():
    result = summarise(rows("full", "10") + rows("sharded", "11") + rows("givens", "10")).settings["givens"]
    assert "gap_closed" not in result.measures


def test_tasks_weigh_the_same_however_many_orders_they_have():
    result = summarise(orders("sharded", "111") + orders("sharded", "0", row=1)).settings["sharded"]
    assert (result.mean, result.n, result.tasks) == (0.5, 4, 2)


def test_spread_comes_from_the_tasks_with_several_orders():
    result = summarise(orders("sharded", "100") + orders("sharded", "1", row=1)).settings["sharded"]

    expected = {"aptitude": 0.8, "unreliability": 0.8, "variance": 2 / 9, "best_worst_gap": 1}
    assert {name: result.measures[name].value for name in expected} == pytest.approx(expected)
    assert result.per_task["task-0"] == pytest.approx(expected | {"mean": 1 / 3, "n": 3})
    assert result.measures["unreliability"].n == 1


def test_bloat_is_the_last_replys_length_over_that_in_full():
    result = summarise([played("full", RIGHT), played("sharded", RIGHT * 3)]).settings["sharded"]
    assert result.measures["bloat"].value == 3


@pytest.mark.parametrize(
    ("full", "closing", "best", "closed"),
    [("1100", "1111", "full-closing", 0.25), ("1100", "1000", "full", 0.5), ("", "1100", "full-closing", 0.5)],
)
def test_the_gap_is_measured_against_the_better_full(full, closing, best, closed):
    summary = summarise(
        rows("full", full) + rows("full-closing", closing) + rows("sharded", "0000") + rows("givens", "1000")
    )
    assert (summary.best_full, summary.settings["givens"].measures["gap_closed"].value) == (best, closed)


def test_the_share_cut_off_counts_only_the_models_own_replies():
    outcome = played("givens", RIGHT)
    outcome.conversation.turns[0].action = "block"
    outcome.conversation.turns[1].cut = True
    assert summarise([outcome]).settings["givens"].measures["cut_off"].value == 0.5

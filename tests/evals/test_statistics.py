import pytest

from givens.evals.statistics import mean, percentile, ratio


def test_percentiles_interpolate():
    assert [percentile([1, 0, 0], share) for share in (0.1, 0.9, 1)] == pytest.approx([0, 0.8, 1])


def test_the_interval_of_a_share_is_near_the_textbook_one():
    estimate = mean([0, 1] * 50, 100)
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.402, 0.5, 0.598), abs=0.015)


def test_both_sides_of_a_ratio_come_from_the_same_tasks():
    estimate = ratio([2, 20, 200], [1, 10, 100], 3)
    assert (estimate.low, estimate.high) == (2, 2)


def test_one_task_gives_no_interval():
    assert mean([1], 1).low is None


def test_a_denominator_that_may_be_zero_gives_no_interval():
    estimate = ratio([1, 0, 0, 0], [1, 1, -1, 0], 4)
    assert (estimate.value, estimate.low) == (1, None)


def test_a_denominator_that_is_not_positive_gives_nothing():
    assert ratio([1, 1], [1, -1], 2) is None

import pytest

from givens.web.dashboard.formats import money


@pytest.mark.parametrize(
    ("dollars", "shown"),
    [(None, "–"), (0, "$0.00"), (0.0000096, "$0.0000096"), (0.0432, "$0.043"), (0.5, "$0.50"), (1234.567, "$1,234.57")],
)
def test_an_amount_below_a_cent_is_not_shown_as_nothing(dollars, shown):
    assert money(dollars) == shown

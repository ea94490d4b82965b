import pytest

from givens.core.analysis.intake import take_in
from givens.core.analysis.size import adds_more_than
from givens.core.chat.history import read_history
from givens.core.gate.policy import Policy
from givens.core.ledger.session import Session

POLICY = Policy(context=(("<doc>", "</doc>"),))


@pytest.mark.parametrize(
    "content",
    [
        "One. Two.\nThree.",
        "/restart <doc>One. Two.</doc>Three.",
        "Box 1.\n" * 300,
        [{"type": "text", "text": "One. Two."}, *[{"type": "file", "file": {"file_id": "f"}}] * 50],
    ],
)
def test_the_count_beforehand_is_that_of_the_items_entered(content):
    said = {"role": "user", "content": content}
    steps = read_history([said, {"role": "assistant", "content": "One. Two."}, said], POLICY.context).steps
    take_in(session := Session(), steps, POLICY)
    count = len(session.ledger.items)
    assert [adds_more_than(room, steps, POLICY.context) for room in (count - 1, count)] == [True, False]

import pytest

from givens.evals.scoring import judge
from givens.evals.tasks import Task
from tests.evals.support import JARS


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("It is cheaper.\n**Answer:** night  Train.", "right"),
        ("Night train", "right"),
        ("Answer: not the night train", "wrong"),
        ("Is the night train an option?", "no attempt"),
    ],
)
def test_the_answer_line_must_be_the_answer_alone(reply, verdict):
    assert judge(Task.model_validate(JARS | {"kind": "text", "answer": "night train"}), reply) == verdict

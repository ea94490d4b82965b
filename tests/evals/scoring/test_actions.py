import json

import pytest

from givens.evals.scoring import judge
from givens.evals.tasks import Task
from tests.evals.support import JARS

TASK = Task.model_validate(
    JARS
    | {
        "kind": "actions",
        "functions": [{"name": "trip.book", "parameters": {"properties": {"city": {}, "seats": {}}}}],
        "calls": [{"trip.book": {"city": ["Oslo", "New York"], "seats": [1, ""]}}, {"trip.book": {"city": ["Oslo"]}}],
    }
)
OSLO = {"name": "trip.book", "arguments": {"city": "Oslo"}}


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('[trip.book(city="Oslo"), trip.book(city="new york", seats=1)]', "right"),
        ('Here:\n```\n[trip.book("New York"), trip.book("Oslo")]\n```', "right"),
        ('[trip.book(city="Oslo")]', "wrong"),
        ('[trip.book(city="Oslo"), trip.book(city="Oslo", seats=True)]', "wrong"),
        ('[trip.book(city="Oslo"), trip.book(city="Oslo", meal="fish")]', "wrong"),
        (json.dumps([OSLO, OSLO]), "right"),
        (f"Calls: {[OSLO, OSLO]}", "right"),
        (json.dumps([OSLO, OSLO | {"arguments": {"city": "Oslo", "seats": True}}]), "wrong"),
        ('[{"city": "Oslo"}]', "no attempt"),
        ("[1, 2]", "no attempt"),
        ("[trip.book(city=", "wrong"),
        ("Which city?", "no attempt"),
    ],
)
def test_calls_match_in_any_order_with_allowed_values_only(reply, verdict):
    assert judge(TASK, reply) == verdict

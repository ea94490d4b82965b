import pytest

from givens.evals.replay.omissions import Omission, omissions
from tests.evals.replay.support import ATTEMPT, assistant, user
from tests.support.upstream import calling


@pytest.mark.parametrize(
    ("reply", "prompt", "lost"),
    [
        (ATTEMPT, f'Your reply:\n"""\n{ATTEMPT.replace(", ", ",  ")}\n"""', False),
        (f"<think>Hm.</think>{ATTEMPT}", ATTEMPT, False),
        (f"{ATTEMPT}\nShall I go on?", ATTEMPT, True),
        ("42", "There are 42 jars.", True),
        ("42", "Your reply:\n42", False),
    ],
    ids=["quoted", "without its reasoning", "in part", "by chance", "short"],
)
def test_a_reply_counts_as_kept_only_if_all_of_it_is_there(reply, prompt, lost):
    received = [user("First."), assistant("Go on."), user("Second."), assistant(reply), user("Third.")]
    found = omissions(received, [*received[:2], user(f"Second. Third.\n{prompt}")])
    assert [omission.reply for omission in found] == [2] * lost


def test_everything_else_that_is_missing_is_named():
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    received = [
        {"role": "system", "content": "Be brief."},
        user([{"type": "text", "text": "Book it. We are 6."}, picture], name="ana"),
        calling("book"),
        {"role": "tool", "tool_call_id": "call_1", "content": "Booked"},
    ]
    found = omissions(received, [user("Book it. We are 4.")])
    assert [one.what for one in found] == ["system text", "user text", "attachment", "name", "tool call", "tool result"]
    assert found[1] == Omission("user text", "We are 6.")
    assert omissions(received, [dict(message) for message in received]) == []

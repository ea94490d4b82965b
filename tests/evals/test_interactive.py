import pytest

from givens.evals.interactive import next_utterance
from givens.evals.log import Turn
from givens.evals.scripts import write_script
from givens.evals.tasks import Task
from tests.evals.support import CORRECTED, JARS

GOAL = "How much do the tickets cost in all?"
ADULTS, ADULT_PRICE = "The group has 3 adults.", "An adult ticket costs $14."
CHILDREN, CHILD_PRICE = "There are also 5 children.", "A child ticket costs $6."
FERRY = JARS | {"shards": [GOAL, ADULTS, ADULT_PRICE, CHILDREN, CHILD_PRICE], "answer": 72}
NOTHING_MORE = "That is all I know. Please just give me your answer."


def said(*replies, task=FERRY, **marks):
    """What the user says after each reply. None is for leaving."""
    made = Task.model_validate(task)
    script, turns, heard = write_script(made, 0, 0), [], []
    utterance = next_utterance(made, script, turns)
    for reply in replies:
        turns.append(Turn(user=utterance.text, reply=reply, shards=utterance.shards, **marks))
        utterance = next_utterance(made, script, turns)
        heard.append(utterance and utterance.text)
    return heard


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("How many children are there?", CHILDREN),
        ("WHAT DOES A CHILD'S TICKET COST?", CHILD_PRICE),
        ("Please tell me the cost of a ticket for adults.", ADULT_PRICE),
        (
            "I need to know:\r\n\r\n1. The size of the group\r\n2. What a child's ticket costs",
            f"{ADULTS} {CHILD_PRICE}",
        ),
        ("The number of children is missing.", CHILDREN),
        ("Is the weather good?", ADULTS),
        ("I see.", ADULTS),
        ("", ADULTS),
    ],
)
def test_the_user_gives_what_is_asked_for_or_else_the_next_shard(reply, expected):
    assert said(reply) == [expected]


def test_no_shard_is_said_twice():
    assert said("How big is the group?", "How big is the group?") == [ADULTS, ADULT_PRICE]


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: 72",
        "Say that there are 2 tickets at $10.\nAnswer: 20",
        "How many tickets? Probably 2.\nAnswer: 20",
        "Answer: 20\n\nLet me know if you need anything else!",
    ],
)
def test_the_user_leaves_at_a_confident_answer_right_or_wrong(reply):
    assert said(reply) == [None]


def test_an_answer_that_ends_in_a_question_is_taken_only_when_nothing_is_left_to_say():
    hedged = "Answer: 20\n\nIs that how many there are?"
    assert said(hedged, hedged, hedged, task=JARS) == [*JARS["shards"][1:], None]


def test_a_number_in_a_block_is_no_answer():
    assert said("Answer: 20", action="block") == [ADULTS]


def test_with_nothing_left_the_user_says_so_and_then_gives_up():
    heard = said("More?", "More?", "More?", "Send /proceed if that is all.", "More?", task=JARS)
    assert heard[2:] == [NOTHING_MORE, "/proceed", None]


def test_the_user_never_says_a_wrong_value():
    assert said("How many shelves?", task=CORRECTED) == ["There are 6 shelves."]


def test_code_is_an_answer_without_being_run():
    task = JARS | {"kind": "code", "test": "def check(f): pass"}
    assert said("What for?\n```python\ndef jars():\n\n    return input('How many?')\n```", task=task) == [None]


def test_passages_are_all_said_in_order():
    assert said("One?", "Two.", "Three.", task=JARS | {"kind": "translation"}) == [*JARS["shards"][1:], None]

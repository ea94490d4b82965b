from givens.core.prompt.phrases import shipped
from givens.evals.scripts import write_script
from givens.evals.settings import Setting, user_messages
from givens.evals.tasks import Task
from tests.evals.support import CORRECTED, JARS

LONG = Task.model_validate(JARS | {"shards": list("abcdefgh")})


def said(order, seed=0):
    return "".join(turn.text for turn in write_script(LONG, order, seed).turns)


def test_the_first_order_is_the_files_own():
    assert said(0, seed=5) == "abcdefgh"


def test_other_orders_are_seeded_shuffles_that_keep_the_goal_first():
    assert said(1) == said(1)
    assert len({said(0), said(1), said(2), said(1, seed=1)}) == 4
    assert (said(1)[0], sorted(said(1))) == ("a", list("abcdefgh"))


def test_a_wrong_value_comes_first_and_is_corrected_after_the_last_fact():
    turns = write_script(Task.model_validate(CORRECTED), 0, 0).turns

    assert [(turn.kind, turn.facts_to_come) for turn in turns] == [
        ("goal", True),
        ("fact", True),
        ("fact", False),
        ("correction", False),
    ]
    assert turns[turns[-1].corrects].text == "There are 9 shelves."
    assert turns[-1].text.endswith("There are 6 shelves.")


def test_concat_recap_and_snowball_end_with_every_shard_in_one_message():
    task = Task.model_validate(JARS)
    for setting, turns in ((Setting.CONCAT, 1), (Setting.RECAP, 4), (Setting.SNOWBALL, 3)):
        messages = user_messages(setting, task, write_script(task, 0, 0))
        assert len(messages) == turns
        assert all(shard in messages[-1] for shard in JARS["shards"])


def test_joined_is_one_paragraph_with_corrections_as_said_and_the_question_last():
    task = Task.model_validate(CORRECTED)
    script = write_script(task, 0, 0)
    assert user_messages(Setting.JOINED, task, script) == [
        f"There are 9 shelves. Each holds 7 jars. {script.turns[-1].text} How many jars?"
    ]


def test_full_closing_ends_as_the_brief_does():
    task = Task.model_validate(JARS)
    assert user_messages(Setting.FULL_CLOSING, task, write_script(task, 0, 0)) == [
        f"{task.question}\n\n{shipped()['en'].consider_all}"
    ]

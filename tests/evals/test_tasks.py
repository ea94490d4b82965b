import json

import pytest

from givens.evals.errors import EvalError
from givens.evals.scoring.numbers import values
from givens.evals.tasks import SHIPPED_TASKS, load_tasks
from tests.evals.support import DATA, JARS, needs_data, write_rows

ROWS = [JARS, JARS | {"id": "gläser"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("lines", [False, True])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, lines):
    text = "\n\n".join(json.dumps(part, ensure_ascii=False) for part in (ROWS if lines else [ROWS]))
    path = tmp_path / "tasks"
    path.write_text(text + "\n", encoding=encoding, newline=newline)
    assert [task.id for task in load_tasks(path).tasks] == ["jars", "gläser"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no rows"),
        (b'[\n{"id": }]', "line 2, column 8"),
        (b'\n"gl\xe4ser"', "line 2: the text is not UTF-8"),
    ],
)
def test_an_unreadable_file_is_explained(tmp_path, content, message):
    (tmp_path / "tasks").write_bytes(content)
    with pytest.raises(EvalError, match=message):
        load_tasks(tmp_path / "tasks")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("text", "must be a JSON object"),
        (JARS, "already that of row 1"),
        ({"id": "a", "shards": ["b"]}, "`question` is missing"),
        (JARS | {"anwser": 1}, "`anwser` is not a known field"),
        (JARS | {"shards": ["a", " "]}, "`shards.2.text` is blank"),
        (JARS | {"answer": "1,5"}, "not a number"),
        (JARS | {"kind": "code"}, "needs `test`"),
        ({"task_id": "a", "task": "math"}, "`shards` is missing"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(EvalError, match=f"row 2: .*{message}"):
        load_tasks(write_rows(tmp_path / "tasks", JARS, row))


def test_the_papers_format_gives_shards_corrections_and_the_answer(tmp_path):
    row = {
        "task_id": "a/1",
        "task": "math",
        "question": "Twice 600?",
        "answer": "2 * 600\n#### 1,200",
        "shards": [{"shard_id": 1, "shard": "Twice it?"}, {"shard_id": 2, "shard": "It is 600."}],
        "modified_shard": [{"shard_id": 1, "shard": "Twice it?"}, {"shard_id": 2, "shard": "It is 500."}],
    }
    file = load_tasks(write_rows(tmp_path / "tasks", row, {"task_id": "b", "task": "summary"}))

    assert (file.tasks[0].answer, file.skipped) == ("1,200", {"summary": 1})
    assert [shard.wrong for shard in file.tasks[0].shards] == [None, "It is 500."]


@pytest.mark.parametrize("task", load_tasks(SHIPPED_TASKS).tasks, ids=lambda task: task.id)
def test_a_shipped_task_states_the_same_numbers_both_ways_and_adds_up(task):
    assert values(" ".join(shard.text for shard in task.shards)) == values(task.question)
    assert all(eval(step.replace("=", "==")) for step in task.solution.split("; "))
    assert task.solution.endswith(f"= {task.answer}")


@needs_data
@pytest.mark.parametrize("name", ["math", "math_corrections", "actions", "code", "translation"])
def test_every_row_of_the_public_files_loads(name):
    path = DATA / "sharded" / f"{name}.json"
    assert len(load_tasks(path).tasks) == len(json.loads(path.read_bytes()))

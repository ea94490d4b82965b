import sqlite3
from contextlib import closing

import pytest

from givens.evals.errors import EvalError
from givens.evals.scoring import Verdict, judge, sql
from givens.evals.settings import system_prompt
from givens.evals.tasks import load_tasks
from tests.evals.support import write_rows

ROW = {"id": "a", "kind": "sql", "question": "Who?", "shards": ["Who?"], "database": "club"}


@pytest.fixture
def task(tmp_path):
    (tmp_path / "databases").mkdir()
    with closing(sqlite3.connect(tmp_path / "databases" / "club.sqlite")) as connection:
        connection.executescript("CREATE TABLE member (name, age); INSERT INTO member VALUES ('Ana', 30), ('Ben', 20)")
    return lambda answer, **more: load_tasks(write_rows(tmp_path / "t.json", ROW | {"answer": answer} | more)).tasks[0]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("```sql\nSELECT name, age FROM member;\n```", "right"),
        ("```sql\n-- Both\nselect age * 1.0, name from member order by age\n```\nIt lists them.", "right"),
        ("```sql\nSELECT 1\n```\nOr better:\n```\nWITH m AS (SELECT * FROM member) SELECT * FROM m\n```", "right"),
        ("Try this:\n\nSELECT * FROM member; It lists them.", "right"),
        ("```sql\nSELECT name, 50 - age FROM member\n```", "wrong"),
        ("```sql\nSELECT a.* FROM member a, member b\n```", "wrong"),
        ("```sql\nSELECT nobody FROM member\n```", "wrong"),
        ("Select one of these. Which columns do you want?", "no attempt"),
    ],
)
def test_a_query_is_right_if_it_finds_the_same_rows(task, reply, verdict):
    assert judge(task("SELECT name, age FROM member"), reply) == verdict


def test_the_order_counts_only_where_the_task_has_one(task):
    reply = "SELECT name FROM member ORDER BY name"
    assert judge(task("SELECT name FROM member ORDER BY age"), reply) is Verdict.WRONG
    assert judge(task("SELECT name FROM (SELECT * FROM member ORDER BY age)"), reply) is Verdict.RIGHT


def test_a_query_can_neither_write_nor_run_for_ever(task, monkeypatch):
    monkeypatch.setattr(sql, "SECONDS", 0.05)
    counting = task("SELECT count(*) FROM member")
    for query in (
        "WITH m AS (SELECT 1) DELETE FROM member",
        "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n",
    ):
        assert judge(counting, f"```sql\n{query}\n```") is Verdict.WRONG
    assert judge(task("SELECT 2"), "SELECT count(*) FROM member") is Verdict.RIGHT


def test_the_model_is_shown_the_tables_and_a_missing_database_is_named(task):
    assert "CREATE TABLE member (name, age);" in system_prompt(task("SELECT 1"))
    with pytest.raises(EvalError, match=r"row 1: its database .*other\.sqlite cannot be read"):
        task("SELECT 1", database="other")

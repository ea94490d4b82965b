"""Tasks, and the two file formats that they come in: the project's own, and that of Laban et al."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, field_validator, model_validator

from givens.evals.errors import EvalError
from givens.evals.rows import Row, cause, read_rows

SHIPPED_TASKS = Path(__file__).parent / "shipped_tasks.json"

Kind = Literal["math", "text", "actions", "code", "sql", "translation"]
Text = Annotated[str, StringConstraints(pattern=r"\S")]

_PLAIN_NUMBER = re.compile(r"-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")
_UNSCORED_PAPER_TASKS = ("data2text", "summary")


class Shard(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    text: Text
    wrong: Text | None = None
    """What the user says first, in a task with corrections."""


class Task(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: Text
    kind: Kind = "math"
    question: Text
    shards: list[Shard] = Field(min_length=1)
    system: Text | None = None
    answer: Text | None = None
    solution: str = ""
    """The working. Its numbers are never taken for withdrawn values."""
    functions: list[dict[str, Any]] = []
    calls: list[dict[str, dict[str, list[Any]]]] = []
    """One entry a call: the function's name, then the allowed values of each argument."""
    test: Text | None = None
    entry_point: Text | None = None
    database: Text | None = None
    """The name of a file in `databases/` beside the tasks, without `.sqlite`. Loading turns it into its path."""
    tables: str = ""
    """As the model is shown them. By default, the database's own statements."""

    @field_validator("shards", mode="before")
    @classmethod
    def _allow_bare_text(cls, shards: Any) -> Any:
        if not isinstance(shards, list):
            return shards
        return [shard if isinstance(shard, dict | Shard) else {"text": shard} for shard in shards]

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        needed = {"math": ["answer"], "text": ["answer"], "actions": ["functions", "calls"], "code": ["test"]}
        needed["sql"] = ["answer", "database"]
        for field in needed.get(self.kind, []):
            if not getattr(self, field):
                raise ValueError(f"a task of kind {self.kind} needs `{field}`")
        if self.kind == "math" and not _PLAIN_NUMBER.fullmatch((self.answer or "").strip()):
            raise ValueError(f'the answer {self.answer!r} is not a number like 1234.5; for words, set "kind": "text"')
        if any(len(call) != 1 for call in self.calls):
            raise ValueError("each entry of `calls` must name exactly one function")
        return self


@dataclass(frozen=True)
class TaskFile:
    tasks: list[Task]
    skipped: Counter[str]
    """Rows of the paper's file for which there is no scorer, by their kind."""


def load_tasks(path: Path) -> TaskFile:
    tasks: list[Task] = []
    skipped: Counter[str] = Counter()
    seen: dict[str, int] = {}
    for number, row in enumerate(read_rows(path), 1):
        if kind := _unscored_kind(row):
            skipped[kind] += 1
            continue
        try:
            task = Task.model_validate(_from_paper(row) if "task_id" in row else row)
            task = _with_database(task, path.absolute().parent / "databases") if task.kind == "sql" else task
        except ValidationError as error:
            raise EvalError(f"{path}, row {number}: {cause(error)}.") from error
        except KeyError as error:
            raise EvalError(f"{path}, row {number}: `{error.args[0]}` is missing.") from error
        except ValueError as error:
            raise EvalError(f"{path}, row {number}: {error}.") from error
        except (TypeError, AttributeError, IndexError) as error:
            raise EvalError(f"{path}, row {number}: it has a `task_id`, but not the paper's layout.") from error
        if task.id in seen:
            raise EvalError(f"{path}, row {number}: the id {task.id!r} is already that of row {seen[task.id]}.")
        seen[task.id] = number
        tasks.append(task)
    return TaskFile(tasks, skipped)


def _with_database(task: Task, folder: Path) -> Task:
    # Spider itself has a folder for each.
    files = [(parent / f"{task.database}.sqlite").resolve() for parent in (folder, folder / str(task.database))]
    file = next((file for file in files if file.is_file()), files[0])
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
            made = connection.execute("SELECT sql || ';' FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
    except sqlite3.Error as error:
        raise ValueError(f"its database {file} cannot be read ({error})") from error
    return task.model_copy(update={"database": str(file), "tables": task.tables or "\n".join(sql for (sql,) in made)})


def _unscored_kind(row: Row) -> str | None:
    if row.get("task") in _UNSCORED_PAPER_TASKS:
        return str(row["task"])
    return "LiveCodeBench" if row.get("task") == "code" and "question_content" in row else None


def _from_paper(row: Row) -> Row:
    true = {shard["shard_id"]: shard["shard"] for shard in row["shards"]}
    wrong = {shard["shard_id"]: shard["shard"] for shard in row.get("modified_shard") or []}
    if len(true) != len(row["shards"]):
        raise ValueError("two shards have the same `shard_id`")
    if unknown := wrong.keys() - true.keys():
        raise ValueError(f"`modified_shard` names shard {unknown.pop()}, which `shards` lacks")
    shards = [
        {"text": text, "wrong": wrong[key] if wrong.get(key, text).strip() != text.strip() else None}
        for key, text in true.items()
        if text.strip()
    ]
    common = {"id": row["task_id"], "kind": row["task"], "shards": shards, "system": row.get("system")}
    match row["task"]:
        case "math":
            solution, _, answer = str(row["answer"]).rpartition("####")
            return common | {"question": row["question"], "answer": answer.strip(), "solution": solution}
        case "actions":
            question = row["fully_specified_question"][0][0]["content"]
            return common | {"question": question, "functions": row["function"], "calls": row["reference_answer"]}
        case "code":
            return common | {
                "question": row["prompt"],
                "test": row["test"],
                "entry_point": row["metadata"]["func_name"],
            }
        case "database":
            own = {"answer": row["reference_sql"], "database": row["db_id"], "tables": row.get("schema_sql", "")}
            return common | own | {"kind": "sql", "question": row["fully_specified_question"]}
        case "translation":
            return common | {"question": row["document_de"]}
    raise ValueError(f"`task` is {row['task']!r}, not math, actions, code, database or translation")

"""Judge a reply, with no model: is it an attempt at the answer, and is it right?"""

from enum import StrEnum

from givens.evals.scoring import actions, code, math, sql, text
from givens.evals.tasks import Task


class Verdict(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    NO_ATTEMPT = "no attempt"
    UNSCORED = "unscored"


def judge(task: Task, reply: str, *, cut: bool = False, run_code: bool = False) -> Verdict:
    match task.kind:
        case "math":
            right = math.is_right(task, reply, cut=cut)
        case "text":
            right = text.is_right(task, reply)
        case "actions":
            right = actions.is_right(task, reply)
        case "sql":
            right = sql.is_right(task, reply)
        case "code" if run_code:
            right = code.is_right(task, reply)
        case "code" | "translation":
            return Verdict.UNSCORED
    return Verdict.NO_ATTEMPT if right is None else Verdict.RIGHT if right else Verdict.WRONG


def is_attempt(task: Task, reply: str, *, cut: bool = False) -> bool:
    """Whether the reply gives an answer, right or wrong. No code is run."""
    if task.kind == "code":
        return code.last_program(reply) is not None
    return judge(task, reply, cut=cut) in (Verdict.RIGHT, Verdict.WRONG)

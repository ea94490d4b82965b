"""Compare a reply's closing "Answer:" line with a short text."""

import re

from givens.evals.tasks import Task

_ANSWER_LINE = re.compile(r"\banswer\**:[\s*]*(.+)", re.IGNORECASE)


def is_right(task: Task, reply: str) -> bool | None:
    if stated := _ANSWER_LINE.findall(reply):
        return _bare(stated[-1]) == _bare(task.answer or "")
    return True if _bare(reply) == _bare(task.answer or "") else None


def _bare(text: str) -> str:
    return " ".join(text.casefold().split()).strip(" .!*`\"'“”")

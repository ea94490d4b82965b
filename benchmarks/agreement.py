"""Check the scorers against recorded conversations that someone else has judged.

python -m benchmarks.agreement TASKS RECORDINGS
"""

from dataclasses import dataclass
from pathlib import Path

import typer

from givens.evals.errors import EvalError
from givens.evals.recordings import read_recordings
from givens.evals.scoring import Verdict, judge
from givens.evals.tasks import load_tasks


@dataclass(frozen=True)
class Agreement:
    conversations: list[bool]
    """For each conversation, whether "some attempt is right" matches its `correct`."""
    attempts: list[bool]
    """For each labelled reply, whether both sides agree that it is, or is not, an attempt."""


def agreement(tasks: Path, recordings: Path) -> Agreement:
    result = Agreement([], [])
    for task, recording in read_recordings(recordings, load_tasks(tasks).tasks):
        replies = recording.said_by("assistant")
        verdicts = [judge(task, reply.content) for reply in replies]
        if recording.correct is not None:
            result.conversations.append((Verdict.RIGHT in verdicts) == recording.correct)
        result.attempts.extend(
            (verdict is not Verdict.NO_ATTEMPT) == (reply.kind == "answer_attempt")
            for reply, verdict in zip(replies, verdicts, strict=True)
            if reply.kind
        )
    if not result.conversations:
        raise EvalError(f"{recordings} holds no judged conversation for any task of {tasks}.")
    return result


def main(tasks: Path, recordings: Path) -> None:
    """Say how often the scorer agrees with the judgements in RECORDINGS."""
    try:
        result = agreement(tasks, recordings)
    except EvalError as error:
        raise SystemExit(str(error)) from error
    for what, agreed in (("conversation right or wrong", result.conversations), ("attempt or not", result.attempts)):
        if agreed:
            typer.echo(f"{what}: {sum(agreed)} of {len(agreed)} agree ({sum(agreed) / len(agreed):.1%})")


if __name__ == "__main__":
    typer.run(main)

"""The ways in which one task is put to the model."""

from enum import StrEnum

import orjson

from givens.core.prompt.phrases import paragraphs, shipped
from givens.evals.errors import EvalError
from givens.evals.scripts import Script, bullets
from givens.evals.tasks import Task
from givens.evals.wording import fill


class Setting(StrEnum):
    FULL = "full"
    FULL_CLOSING = "full-closing"
    CONCAT = "concat"
    JOINED = "joined"
    SHARDED = "sharded"
    RECAP = "recap"
    SNOWBALL = "snowball"
    USER_ONLY = "user-only"
    GIVENS = "givens"
    REMINDERS = "givens-reminders"
    NO_GATE = "givens-no-gate"
    INTERACTIVE = "interactive"
    GIVENS_INTERACTIVE = "givens-interactive"
    NO_GATE_INTERACTIVE = "givens-interactive-no-gate"

    @property
    def proxied(self) -> bool:
        return self.startswith(Setting.GIVENS)

    @property
    def single_turn(self) -> bool:
        return self in (*FULL_SETTINGS, Setting.CONCAT, Setting.JOINED)

    @property
    def interactive(self) -> bool:
        """Whether the user answers questions and stops at an answer, in place of following the script."""
        return self in (Setting.INTERACTIVE, Setting.GIVENS_INTERACTIVE, Setting.NO_GATE_INTERACTIVE)

    @property
    def policy_changes(self) -> dict[str, object]:
        match self:
            case Setting.REMINDERS:
                return {"restarts": False}
            case Setting.NO_GATE | Setting.NO_GATE_INTERACTIVE:
                return {"gate": "off"}
            case _:
                return {}


FULL_SETTINGS = (Setting.FULL, Setting.FULL_CLOSING)


def parse_settings(names: str) -> tuple[Setting, ...]:
    settings = []
    for name in filter(None, map(str.strip, names.split(","))):
        try:
            settings.append(Setting(name))
        except ValueError:
            raise EvalError(f"There is no setting {name!r}; choose from {', '.join(Setting)}.") from None
    return tuple(dict.fromkeys(settings))


def system_prompt(task: Task) -> str:
    functions = "\n".join(orjson.dumps(function).decode() for function in task.functions)
    prompt = fill(task.kind, functions=functions, tables=task.tables)
    # The kind's prompt stays, because it asks for the form of answer that the scorer reads.
    return f"{task.system}\n\n{prompt}" if task.system else prompt


def user_messages(setting: Setting, task: Task, script: Script) -> list[str]:
    """What the scripted user says."""
    turns = script.turns
    match setting:
        case Setting.FULL:
            return [task.question]
        case Setting.FULL_CLOSING:
            return [paragraphs(task.question, shipped()["en"].consider_all)]
        case Setting.JOINED:
            return [" ".join(turn.text for turn in sorted(turns, key=lambda turn: turn.kind == "goal"))]
        case Setting.CONCAT:
            return [fill("concat", first=turns[0].text, rest=bullets(turns[1:])).strip()]
        case Setting.RECAP:
            return [*(turn.text for turn in turns), fill("recap", said=bullets(turns))]
        case Setting.SNOWBALL:
            later = (fill("snowball", said=bullets(turns[:at]), new=turns[at].text) for at in range(1, len(turns)))
            return [turns[0].text, *later]
        case _:
            return [turn.text for turn in turns]

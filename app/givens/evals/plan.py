"""Work out which conversations a run still has to play, and refuse to mix those that cannot be compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from givens.evals.errors import EvalError
from givens.evals.log import Conditions, Conversation, Selection
from givens.evals.recordings import replay_scripts
from givens.evals.scripts import Script, write_script
from givens.evals.settings import Setting, system_prompt
from givens.evals.tasks import SHIPPED_TASKS, Task, load_tasks

_USUAL = (Setting.FULL, Setting.SHARDED, Setting.GIVENS)


@dataclass(frozen=True)
class Options:
    out: Path
    conditions: Conditions
    selection: Selection
    """Unless it says otherwise, one order of `full`, `sharded` and `givens` is played."""
    tasks: Path = SHIPPED_TASKS
    replay: Path | None = None
    redo: tuple[Setting, ...] = ()
    proxy: Mapping[str, str] = field(default_factory=dict)
    """A description of the proxy's set-up, kept so that a run never mixes two."""


def plan(options: Options, saved: Sequence[Conversation], note: Callable[[str], None]) -> list[Conversation]:
    """The conversations to play, setting by setting. Those that failed last time are among them."""
    settings = dict.fromkeys((*options.selection.settings, *options.redo) or _USUAL)
    if options.replay and (live := next((setting for setting in settings if setting.interactive), None)):
        raise EvalError(f"The user of {live} chooses what to say, so it cannot go with --replay.")
    tasks = _tasks(options, note)
    rows = {task.id: row for row, task in enumerate(tasks, options.selection.offset)}
    scripts = _scripts(options, tasks, note)
    wanted = [
        Conversation(
            setting=setting,
            task=task,
            row=rows[task.id],
            script=script.model_copy(update={"session_id": f"eval-{uuid4().hex}"}),
            conditions=options.conditions,
            proxy=dict(options.proxy) if setting.proxied else {},
            system=system_prompt(task),
        )
        for setting in settings
        for task, script in scripts
    ]
    kept = [past for past in saved if not past.error and past.setting not in options.redo]
    _check_comparable(options, wanted, kept)
    done = {past.key for past in kept}
    return [conversation for conversation in wanted if conversation.key not in done]


def _tasks(options: Options, note: Callable[[str], None]) -> list[Task]:
    file, offset = load_tasks(options.tasks), options.selection.offset
    for kind, count in file.skipped.items():
        note(f"Left out {count} {kind} rows, for which there is no scorer.")
    tasks = file.tasks[offset:][: options.selection.limit]
    if not tasks:
        raise EvalError(f"{options.tasks} has {len(file.tasks)} usable tasks, so --offset {offset} leaves none.")
    return tasks


def _scripts(options: Options, tasks: list[Task], note: Callable[[str], None]) -> list[tuple[Task, Script]]:
    orders, seed = options.selection.orders or 1, options.conditions.seed
    if options.replay is None:
        return [(task, write_script(task, order, seed)) for order in range(orders) for task in tasks]
    recorded = replay_scripts(options.replay, tasks)
    missing = sum(not scripts for scripts in recorded.values())
    if missing == len(tasks):
        raise EvalError(f"{options.replay} holds no complete sharded conversation for any task of {options.tasks}.")
    if missing:
        note(f"Left out {missing} tasks that have no recording in which every shard was said.")
    return [(task, script) for task in tasks for script in recorded[task.id][:orders]]


def _check_comparable(options: Options, wanted: Sequence[Conversation], kept: Sequence[Conversation]) -> None:
    by_case = {(new.task.id, new.script.order): new for new in wanted}
    ids = {new.row: new.task.id for new in wanted}
    rows = {new.task.id: new.row for new in wanted}
    by_setting = {new.setting: new for new in wanted}
    for past in kept:
        for name, value in options.conditions:
            if (before := getattr(past.conditions, name)) != value:
                raise EvalError(f"{options.out} was run with {name} {before}, not {value}; choose another --out.")
        if ids.get(past.row, past.task.id) != past.task.id or rows.get(past.task.id, past.row) != past.row:
            raise EvalError(f"{options.out} was run with other tasks, or in other rows; choose another --out.")
        new = by_case.get((past.task.id, past.script.order))
        if new and _content(new) != _content(past):
            raise EvalError(f"{options.out} holds another version of the task {past.task.id!r}; choose another --out.")
        if past.setting in by_setting and past.proxy != by_setting[past.setting].proxy:
            raise EvalError(
                f"{options.out} holds {past.setting} with another analyst or configuration; "
                f"add --redo {past.setting}, or choose another --out."
            )


def _content(conversation: Conversation) -> object:
    return conversation.task, conversation.system, conversation.script.turns, conversation.script.recorded

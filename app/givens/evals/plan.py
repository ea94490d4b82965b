"""Work out which conversations a run still has to play, and refuse to mix those that cannot be compared."""

from collections.abc import Callable, Sequence
from uuid import uuid4

from givens.evals.errors import EvalError
from givens.evals.log import Conditions, Conversation
from givens.evals.options import Options
from givens.evals.recordings import replay_scripts
from givens.evals.scripts import Script, write_script
from givens.evals.settings import system_prompt
from givens.evals.tasks import Task, load_tasks


def plan(options: Options, saved: Sequence[Conversation], note: Callable[[str], None]) -> list[Conversation]:
    """The conversations to play, setting by setting. Those that failed last time are among them."""
    settings = dict.fromkeys((*options.settings, *options.redo))
    if options.replay and (live := next((setting for setting in settings if setting.interactive), None)):
        raise EvalError(f"The user of {live} chooses what to say, so it cannot go with --replay.")
    conditions = Conditions(
        model=options.model,
        temperature=options.temperature,
        max_tokens=options.max_tokens,
        seed=options.seed,
        replay=options.replay is not None,
    )
    tasks = _tasks(options, note)
    rows = {task.id: row for row, task in enumerate(tasks, options.offset)}
    scripts = _scripts(options, tasks, note)
    wanted = [
        Conversation(
            setting=setting,
            task=task,
            row=rows[task.id],
            script=script.model_copy(update={"session_id": f"eval-{uuid4().hex}"}),
            conditions=conditions,
            proxy=dict(options.proxy) if setting.proxied else {},
            system=system_prompt(task),
        )
        for setting in settings
        for task, script in scripts
    ]
    kept = [past for past in saved if not past.error and past.setting not in options.redo]
    _check_comparable(options, conditions, wanted, kept)
    done = {past.key for past in kept}
    return [conversation for conversation in wanted if conversation.key not in done]


def _tasks(options: Options, note: Callable[[str], None]) -> list[Task]:
    file = load_tasks(options.tasks)
    for kind, count in file.skipped.items():
        note(f"Left out {count} {kind} rows, for which there is no scorer.")
    tasks = file.tasks[options.offset :][: options.limit]
    if not tasks:
        raise EvalError(
            f"{options.tasks} has {len(file.tasks)} usable tasks, so --offset {options.offset} leaves none."
        )
    return tasks


def _scripts(options: Options, tasks: list[Task], note: Callable[[str], None]) -> list[tuple[Task, Script]]:
    if options.replay is None:
        return [(task, write_script(task, order, options.seed)) for order in range(options.orders) for task in tasks]
    recorded = replay_scripts(options.replay, tasks)
    missing = sum(not scripts for scripts in recorded.values())
    if missing == len(tasks):
        raise EvalError(f"{options.replay} holds no complete sharded conversation for any task of {options.tasks}.")
    if missing:
        note(f"Left out {missing} tasks that have no recording in which every shard was said.")
    return [(task, script) for task in tasks for script in recorded[task.id][: options.orders]]


def _check_comparable(
    options: Options, conditions: Conditions, wanted: Sequence[Conversation], kept: Sequence[Conversation]
) -> None:
    by_case = {(new.task.id, new.script.order): new for new in wanted}
    ids = {new.row: new.task.id for new in wanted}
    rows = {new.task.id: new.row for new in wanted}
    by_setting = {new.setting: new for new in wanted}
    for past in kept:
        for name, value in conditions:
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

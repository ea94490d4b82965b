"""What the model is told before its second try, from `prompts/second_try.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from string import Template
from typing import Any

from givens.core.chat.messages import Message, calls_of, spoken_text
from givens.core.checks.judge import Measured, Swap, Test
from givens.core.prompt.phrases import bullets
from givens.core.resources import prompt_path
from givens.core.text.matching import clip

_QUOTED = 400


def second_try(
    reply: Message, faults: Sequence[str], held: Mapping[str, Sequence[str]], released: str
) -> list[Message]:
    """The messages to add to the prompt. `held` has the faults of the reply's calls, by their ids."""
    note = _filled("go_on" if released else "again", faults=bullets(faults), released=released)
    notes = [{"role": "user", "content": note}] if faults else []
    if not (calls := calls_of(reply)):
        return [{"role": "assistant", "content": spoken_text(reply) or "…"}, *notes]

    def result(call_id: str) -> Message:
        said = _filled("held", faults=" ".join(held[call_id])) if call_id in held else _filled("not_run")
        return {"role": "tool", "tool_call_id": call_id, "content": said}

    return [reply, *(result(call["id"]) for call in calls), *notes]


def fault_of_reply(words: str, failures: Sequence[Measured], quote: str | None) -> str:
    """`words` are those of the condition, if it has any."""
    fault = " ".join(map(describe, failures)) or _filled("quoted" if quote else "broken", quote=quote)
    return _filled("asked", words=clip(words, _QUOTED), fault=fault) if words else fault


def fault_of_argument(fault: str, argument: str, value: str | None) -> str:
    return Template(_texts()["arguments"][fault]).substitute(argument=argument, value=clip(value or "", _QUOTED))


def describe(found: Measured) -> str:
    test, faults = found.test, _texts()["faults"]
    if isinstance(test, Swap):
        return Template(faults["swap"]).substitute(old=test.old, new=test.new)
    name: str = test.kind
    if found.count is not None and found.count < test.least:
        name = "too_rare" if test.kind == "text" else "too_few"
    elif found.count is not None:
        name = "too_many" if test.kind != "text" else "too_often" if test.max else "forbidden"
    fields = {"count": found.count, "kind": test.kind, "min": test.least, "max": test.max, "value": test.value}
    return Template(faults[name]).substitute(fields)


def name_of(test: Test) -> str:
    """For an operator, where no user's words stand behind a test: `words, max 100`."""
    if isinstance(test, Swap):
        return f"{test.old} → {test.new}"
    bounds = (f"{name} {bound}" for name, bound in (("min", test.min), ("max", test.max)) if bound is not None)
    return ", ".join((f"{test.kind} “{test.value}”" if test.value else test.kind, *bounds))


def going_on(released: str, written: str, first: str) -> str:
    """What follows the `released` part of the `first` try. A model may write the beginning again all the same."""
    seen = released.strip()
    if not seen:
        return written
    rest = written.removeprefix(seen).lstrip()
    after = first[len(released) :]
    space = after[: len(after) - len(after.lstrip())]
    return (space or ("" if after or released[-1].isspace() else "\n\n")) + rest if rest else ""


def _filled(name: str, **fields: object) -> str:
    return Template(_texts()[name]).substitute(fields)


@cache
def _texts() -> dict[str, Any]:
    return tomllib.loads(prompt_path("second_try.toml").read_text("utf-8"))

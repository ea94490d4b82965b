"""The gate on the way out: trace each required argument of a tool call to where it came from.

Code can only find a value that is written somewhere. Under `strict` that settles it. Under `check` the analyst is asked
about the rest, since "next Friday" and 2027-01-01 are the same day, and a search query is the model's to write.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from givens.core.chat.context import context_of
from givens.core.chat.history import History
from givens.core.chat.messages import Message, calls_of, is_tool_result, text_of
from givens.core.gate.policy import Policy
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added
from givens.core.ledger.items import Item
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.jsontext import dumps, loads
from givens.core.text.matching import clip, numbers_in, occurrences

Tool = dict[str, Any]

_COMPOSED_LENGTH = 80
"""A longer text is the model's own work, such as code or a letter, and no fact about the user."""
_SHOWN_LENGTH = 120
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


@dataclass(frozen=True, slots=True)
class UnsourcedArgument:
    tool: str
    argument: str
    value: str | None
    """None if the call leaves it out."""
    description: str
    certain: bool
    """The call is held without asking the analyst."""
    prerequisite: str | None = None
    """The question of a declared prerequisite that the call has to wait for."""

    @property
    def question(self) -> str:
        if self.prerequisite:
            return self.prerequisite
        name = f"{self.tool}, {self.argument}".replace("_", " ")
        return f"{name}?" if self.value is None else f"{name}: {clip(self.value, _SHOWN_LENGTH)}?"


def is_gated(tools: Sequence[Tool], policy: Policy, ledger: Ledger) -> bool:
    return not ledger.turn.waived and any(
        (_schema(tool).get("required") and policy.for_tool(name_of(tool)) != "off")
        or _awaited(name_of(tool), _schema(tool), ledger, policy)
        for tool in tools
    )


def _awaited(name: str, schema: dict[str, Any], ledger: Ledger, policy: Policy) -> list[Item]:
    """The open declared prerequisites that hold a call. A side question passes the gate, and must not book anything."""
    if policy.gate == "off" or policy.tools.get(name, policy.tools.get("*")) == "off":
        return []
    required = {argument for argument, _, _ in _required({}, schema)}
    return [
        item
        for item in ledger.prerequisites()
        if item.declared
        and (policy.for_tool(name) == "strict" or (item.requirement and item.requirement.name in required))
    ]


def sources(ledger: Ledger, history: History, policy: Policy) -> list[str]:
    """Where a value may come from, oldest first. The model's own words are not among them."""
    # A repeated request may bring other results than the stored one did.
    stored = (message for said in ledger.path.values() for message in said.messages)
    sent = (message for step in history.steps for message in step.messages)
    results = dict.fromkeys(text_of(message) for message in (*stored, *sent) if is_tool_result(message))
    stated = (item.statement for item in ledger.items.values() if item.is_stated and item.status == "confirmed")
    context = context_of(history.steps, policy.context)
    return [*map(text_of, history.instructions), *results, *context, *stated]


def unsourced(
    replies: Sequence[Message], tools: Sequence[Tool], known: Sequence[str], ledger: Ledger, policy: Policy
) -> list[UnsourcedArgument]:
    schemas = {name_of(tool): _schema(tool) for tool in tools}
    text = _THOUSANDS.sub("", "\n".join(known)).casefold()
    offers = {item.text: item for item in ledger.items.values() if item.source.role == "proxy"}
    found: list[UnsourcedArgument] = []
    for call in (call for reply in replies for call in calls_of(reply)):
        function = call.get("function") or {}
        name = str(function.get("name"))
        awaited = _awaited(name, schemas.get(name, {}), ledger, policy)
        found += [UnsourcedArgument("", "", None, "", certain=True, prerequisite=item.text) for item in awaited]
        if awaited or (level := policy.for_tool(name)) == "off":
            continue
        for argument, value, schema in _required(_arguments(function), schemas.get(name, {})):
            if _is_traced(value, schema, text):
                continue
            shown = None if value is None else value if isinstance(value, str) else dumps(value).decode()
            doubt = UnsourcedArgument(name, argument, shown, str(schema.get("description", "")), level == "strict")
            asked = offers.get(doubt.question)
            if level == "strict":
                settled = shown is not None and asked is not None and _was_accepted(asked, ledger)
            else:
                composed = shown is None or len(shown) > _COMPOSED_LENGTH or "\n" in shown
                # Asked once is enough, but only if the user has had a turn since.
                let_stand = asked is not None and asked.status != "withdrawn" and asked.source.turn < ledger.turn.number
                settled = composed or let_stand
            if not settled:
                found.append(doubt)
    return list(dict.fromkeys(found))


def offer(session: Session, doubts: Sequence[UnsourcedArgument]) -> tuple[str, ...]:
    """Enter each value as an offer that the user can take up. Returns the items."""
    ledger, ids = session.ledger, []
    for doubt in doubts:
        item = next((item for item in ledger.current() if item.text == doubt.question), None)
        if item is None:
            has_value = doubt.value is not None
            item = lifecycle.held_argument(
                session.next_seq, ledger.turn.number, ledger.goal, doubt.question, has_value=has_value
            )
            session.record(Added(item))
        ids.append(item.id)
    return tuple(ids)


def name_of(tool: Tool) -> str:
    return str(_function(tool).get("name", tool.get("type", "")))


def describe(tools: Sequence[Tool]) -> str:
    return "\n".join(f"{name_of(tool)}: {clip(str(_function(tool).get('description', '')), 160)}" for tool in tools)


def _function(tool: Tool) -> dict[str, Any]:
    function = tool.get("function") or tool.get("custom")
    return function if isinstance(function, dict) else tool


def _schema(tool: Tool) -> dict[str, Any]:
    schema = _function(tool).get("parameters")
    return schema if isinstance(schema, dict) else {}


def _arguments(function: dict[str, Any]) -> dict[str, Any]:
    arguments = function.get("arguments")
    try:
        arguments = loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _required(arguments: dict[str, Any], schema: dict[str, Any]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    required, properties = schema.get("required"), schema.get("properties")
    for name in map(str, required if isinstance(required, list) else ()):
        own = properties.get(name) if isinstance(properties, dict) else None
        own = own if isinstance(own, dict) else {}
        value = arguments.get(name)
        if isinstance(value, dict) and own.get("required"):
            for inner, inner_value, inner_schema in _required(value, own):
                yield f"{name}.{inner}", inner_value, inner_schema
        # A strict schema makes every argument required, and marks the optional ones by allowing null.
        elif value is not None or name not in arguments or "null" not in str(own.get("type", own.get("anyOf"))):
            yield name, None if value == "" else value, own


def _is_traced(value: Any, schema: dict[str, Any], text: str) -> bool:
    if value is None:
        return "default" in schema
    if value in (schema.get("default"), schema.get("const")) or [value] == schema.get("enum"):
        return True
    if isinstance(value, list | dict):
        return all(_is_traced(inner, {}, text) for inner in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, bool):
        return False
    if isinstance(value, int | float):
        return any(_same_number(number, abs(value)) for number in numbers_in(text))
    words = _THOUSANDS.sub("", str(value)).casefold().strip()
    return bool(occurrences(words, text) or occurrences(words.replace("_", " "), text))


def _same_number(written: str, value: float) -> bool:
    try:
        return float(written.replace(",", ".")) == value
    except ValueError:
        return False


def _was_accepted(asked: Item, ledger: Ledger) -> bool:
    assent = ledger.items.get(asked.met_by or "")
    return asked.status != "withdrawn" and assent is not None and assent.live

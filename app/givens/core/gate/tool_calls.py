"""The gate on the way out: trace each required argument of a tool call to where it came from.

Code can only find a value that is written somewhere. Under `strict` that settles it. Under `check` the analyst is asked
about the rest, since "next Friday" and 2027-01-01 are the same day, and a search query is the model's to write.
"""

from collections.abc import Iterable, Iterator, Sequence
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
from givens.core.text.haystack import Haystack
from givens.core.text.jsontext import dumps, loads
from givens.core.text.matching import clip

Tool = dict[str, Any]

_COMPOSED_LENGTH = 80
"""A longer text is the model's own work, such as code or a letter, and no fact about the user."""
_SHOWN_LENGTH = 120
_FREE_INPUT = "input"
"""A custom tool takes one text in place of arguments. It is checked as a required argument of this name."""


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


def likeliest_first(ledger: Ledger, history: History, policy: Policy) -> Iterator[str]:
    """The same sources. Most values are in the latest result or the user's words, and then no others are gathered."""
    latest = [text_of(message) for message in history.steps[-1].messages if is_tool_result(message)]
    yield from latest
    for item in reversed(ledger.items.values()):
        if item.is_stated and item.status == "confirmed":
            latest.append(item.statement)
            yield latest[-1]
    given = set(latest)
    yield from (text for text in reversed(sources(ledger, history, policy)) if text not in given)


def unsourced(
    replies: Sequence[Message], tools: Sequence[Tool], known: Iterable[str], ledger: Ledger, policy: Policy
) -> list[UnsourcedArgument]:
    schemas = {name_of(tool): _schema(tool) for tool in tools}
    haystack = Haystack(known)
    found: list[UnsourcedArgument] = []
    for call in (call for reply in replies for call in calls_of(reply)):
        name = name_of(call)
        arguments, schema = _arguments(call, schemas.get(name, {}))
        awaited = _awaited(name, schema, ledger, policy)
        found += [UnsourcedArgument("", "", None, "", certain=True, prerequisite=item.text) for item in awaited]
        if awaited or (level := policy.for_tool(name)) == "off":
            continue
        for argument, value, own in _required(arguments, schema):
            shown = None if value is None else value if isinstance(value, str) else dumps(value).decode()
            composed = shown is None or len(shown) > _COMPOSED_LENGTH or "\n" in shown
            if (composed and level != "strict") or _is_traced(value, own, haystack):
                continue
            doubt = UnsourcedArgument(name, argument, shown, str(own.get("description", "")), level == "strict")
            if not _is_settled(doubt, ledger):
                found.append(doubt)
    return list(dict.fromkeys(found))


def _is_settled(doubt: UnsourcedArgument, ledger: Ledger) -> bool:
    question = doubt.question
    offers = (item for item in reversed(ledger.items.values()) if item.text == question and item.source.role == "proxy")
    asked = next(offers, None)
    if asked is None or asked.status == "withdrawn":
        return False
    if not doubt.certain:
        # Asked once is enough, but only if the user has had a turn since.
        return asked.source.turn < ledger.turn.number
    assent = ledger.items.get(asked.met_by or "")
    return doubt.value is not None and assent is not None and assent.live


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
    if tool.get("type") == "custom":
        return {"required": [_FREE_INPUT], "properties": {_FREE_INPUT: _function(tool)}}
    schema = _function(tool).get("parameters")
    return schema if isinstance(schema, dict) else {}


def _arguments(call: dict[str, Any], schema: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """With the schema to check them by. Where a custom tool's input is a JSON object, each field is required."""
    if not call.get("custom"):
        return _object(_function(call).get("arguments")), schema
    text = _function(call).get("input")
    if schema and (fields := _object(text)):
        return fields, {"required": list(fields)}
    return ({_FREE_INPUT: text}, schema) if text else ({}, {})


def _object(value: Any) -> dict[str, Any]:
    try:
        value = loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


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


def _is_traced(value: Any, schema: dict[str, Any], known: Haystack) -> bool:
    if value is None:
        return "default" in schema
    if value in (schema.get("default"), schema.get("const")) or [value] == schema.get("enum"):
        return True
    if isinstance(value, list | dict):
        return all(_is_traced(inner, {}, known) for inner in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, bool):
        return False
    return known.has_number(value) if isinstance(value, int | float) else known.has_words(str(value))

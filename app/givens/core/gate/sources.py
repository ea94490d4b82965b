"""Where an argument's value may come from. The model's own words are not among them."""

import re
from collections.abc import Iterator

from givens.core.chat.history import History, context_of
from givens.core.chat.messages import is_tool_result, text_of
from givens.core.gate.policy import Policy
from givens.core.gate.tools import Argument
from givens.core.ledger.items import Value
from givens.core.ledger.state import Ledger
from givens.core.text.haystack import Haystack

_SMALL = re.compile(r"-?\d{1,2}(?:\.0+)?")
"""Such a number stands in most texts, for something else."""
_NUMBER, _DATE = re.compile(r"-?\d{1,15}(?:\.\d+)?"), re.compile(r"\d{4}-\d\d-\d\d")
_NAME_PART = re.compile(r"[A-Z]?[a-z]{3,}")


def sources(ledger: Ledger, history: History, policy: Policy) -> Iterator[str]:
    """The likeliest first. Most values are in the latest result or the user's words, and then no more is gathered."""
    latest = [text_of(message) for message in history.steps[-1].messages if is_tool_result(message)]
    yield from latest
    yield from stated(ledger)
    yield from reversed(context_of(history.steps, policy.context))
    # A repeated request may bring other results than the stored one did.
    sent = (message for step in reversed(history.steps) for message in step.messages)
    stored = (message for said in reversed(ledger.path.values()) for message in said.messages)
    given = set(latest)
    for messages in (sent, stored):
        for text in map(text_of, filter(is_tool_result, messages)):
            if text not in given:
                given.add(text)
                yield text
    yield from map(text_of, history.instructions)


def stated(ledger: Ledger) -> Iterator[str]:
    """The newest first."""
    return (item.statement for item in reversed(ledger.items.values()) if item.is_stated and item.status == "confirmed")


def needs_no_source(argument: Argument) -> bool:
    value, schema = argument.value, argument.schema
    if value is None:
        return "default" in schema
    return not value or value in (schema.get("default"), schema.get("const")) or [value] == schema.get("enum")


def agrees_with(field: Value | None, argument: Argument) -> bool | None:
    """None if there is no such field, or if the two may be one thing in two spellings."""
    if field is None or argument.shown is None:
        return None
    wanted, given = str(field).casefold(), argument.shown.strip().casefold()
    if _NUMBER.fullmatch(wanted) and _NUMBER.fullmatch(given):
        return float(wanted) == float(given)
    if _DATE.fullmatch(wanted) and _DATE.match(given):
        return given.startswith(wanted)
    closed = isinstance(argument.value, bool) and isinstance(field, bool)
    options = argument.schema.get("enum")
    closed = closed or (isinstance(options, list) and wanted in (str(each).casefold() for each in options))
    return wanted == given or (False if closed else None)


def is_written_in(known: Haystack, argument: Argument) -> bool:
    """A small number counts only beside the argument's name, as in "3 passengers"."""
    value = argument.value
    if value is None or isinstance(value, bool):
        return False
    if _SMALL.fullmatch(str(value)):
        stem = next(reversed(_NAME_PART.findall(argument.name)), argument.name).casefold().removesuffix("s")
        number, name = str(abs(int(float(value)))), re.escape(stem)
        beside = rf"(?<![\d.,:/-]){number} {name}|{name}s?\W{{1,4}}{number}(?![.,:/-]?\d)"
        return known.matches(re.compile(beside))
    return known.has_words(value) if isinstance(value, str) else known.has_number(value)

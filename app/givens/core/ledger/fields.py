"""A session's fields, as an app reads them."""

from collections.abc import Iterable
from dataclasses import dataclass

from givens.core.ledger.items import Item, Requirement, Value
from givens.core.ledger.state import Ledger


@dataclass(frozen=True, slots=True)
class Fields:
    complete: bool
    """There are fields, and none is missing."""
    values: dict[str, Value]
    missing: tuple[str, ...]
    """Those that are neither optional, waived, nor for another kind of request."""
    sources: dict[str, Item]


def fields_of(ledger: Ledger, expected: Iterable[Requirement] = ()) -> Fields:
    """`expected` are the profile's, which a ledger gets only with its first turn."""
    values, sources = dict[str, Value](), dict[str, Item]()
    wanted = {needs.name: not needs.optional for needs in expected}
    for question in ledger.fields():
        assert question.requirement
        name, source = question.requirement.name, _source(ledger, question)
        waived = question.status == "withdrawn" or question.id in ledger.turn.reading.exempt
        wanted[name] = not (waived or question.requirement.optional)
        if source and (value := _value(question, question.requirement, source)) is not None:
            values[name], sources[name] = value, source
    missing = tuple(name for name, is_wanted in wanted.items() if is_wanted and name not in values)
    return Fields(bool(wanted) and not missing, values, missing, sources)


def _source(ledger: Ledger, question: Item) -> Item | None:
    """An answer that was given over REST takes its question's place."""
    if question.status == "withdrawn":
        return None
    return question if question.status == "confirmed" else ledger.items.get(question.met_by or "")


def _value(question: Item, needs: Requirement, source: Item) -> Value | None:
    if question.answer:
        return question.answer.value
    return None if needs.misfit(source.text) else needs.parse(source.text)

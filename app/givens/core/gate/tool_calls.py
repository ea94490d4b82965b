"""The gate on the way out: which arguments of a tool call code cannot vouch for, and which of those hold the call.

Code can find a value that is written somewhere, and one that looks like a withdrawn value. Whether "next Friday" is
2027-01-01, or a call cancels the old booking, is for the analyst. `faults_of` then checks what it says.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Literal, TypeAlias

from givens.core.chat.history import History
from givens.core.chat.messages import Message, attachments_of, calls_of
from givens.core.gate.policy import Policy
from givens.core.gate.sources import agrees_with, is_written_in, needs_no_source, sources, stated
from givens.core.gate.tools import Argument, Schema, Tool, arguments_of, name_of, required_of, schema_of
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added
from givens.core.ledger.fields import fields_of
from givens.core.ledger.items import Item, Value
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.haystack import Haystack
from givens.core.text.matching import clip, occurs
from givens.core.text.spellings import spells

Fault: TypeAlias = Literal[
    "prerequisite", "unreadable", "missing", "contrary", "withdrawn", "refused", "invented", "outdated"
]
"""`contrary`: it goes against a field. `refused`: the user was asked about it, and has not agreed. `outdated`: it has
a source, but the user has changed their mind about something, or has named another value for it too."""

_COMPOSED_LENGTH = 80
"""A longer text is the model's own work, such as code or a letter, and no fact about the user."""
_SHOWN_LENGTH = 120
_QUESTION_LENGTH = 300
_LATEST_WITHDRAWN, _LATEST_CALLS = 16, 8
_FRESH_FOR = 4
"""The turns for which a change of mind puts earlier results in doubt."""


@dataclass(frozen=True, slots=True)
class Change:
    """Words that the user has withdrawn, and those in their place, if any."""

    item: Item
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Doubt:
    call: str
    tool: str
    argument: str
    value: str | None
    fault: Fault
    """What is wrong with it, if the doubt holds up."""
    meaning: str = ""
    strict: bool = False
    question: str = ""
    """For the user, if there is one in plain words."""

    @property
    def key(self) -> str:
        """It names the doubt on the item that asks about it."""
        return f"{self.tool}, {self.argument}".replace("_", " ") + self._value()

    @property
    def asked(self) -> str:
        return self.question or self.argument.rpartition(".")[2].replace("_", " ") + self._value()

    def _value(self) -> str:
        return "?" if self.value is None else f": {clip(self.value, _SHOWN_LENGTH)}?"


@dataclass(frozen=True, slots=True)
class CallProposal:
    """The analyst's word on some doubts, by their positions."""

    invented: Collection[int] = ()
    withdrawn: Collection[int] = ()
    sources: Mapping[int, str] = field(default_factory=dict)
    """A quote for each value that someone gave."""
    fine: Collection[int] = ()
    """They need no source: the model's own work, or an old value in a call that undoes it."""
    questions: Mapping[int, str] = field(default_factory=dict)
    reads: Collection[str] = ()
    """The tools that only look things up."""


def is_gated(tools: Sequence[Tool], policy: Policy, ledger: Ledger) -> bool:
    return not ledger.turn.waived and any(
        policy.for_tool(name_of(tool)) != "off" or _awaited(name_of(tool), schema_of(tool), ledger, policy)
        for tool in tools
    )


def lately_withdrawn(ledger: Ledger) -> list[Item]:
    """A correction that was itself corrected says nothing that its sentence does not."""
    fallen = (item for item in reversed(ledger.withdrawn()) if not item.inserted and item.kind != "question")
    return list(islice((item for item in fallen if item.source.role != "proxy"), _LATEST_WITHDRAWN))


@dataclass(frozen=True)
class Inspector:
    ledger: Ledger
    history: History
    policy: Policy
    changes: Sequence[Change]
    reads: Collection[str]
    language: str

    def doubts(self, replies: Sequence[Message], tools: Sequence[Tool]) -> list[Doubt]:
        schemas = {name_of(tool): schema_of(tool) for tool in tools}
        known, said = Haystack(sources(self.ledger, self.history, self.policy)), Haystack(stated(self.ledger))
        asked = {item.source.quote: item for item in self.ledger.held()}
        calls = (call for reply in replies for call in calls_of(reply))
        found = (self._of_call(call, schemas.get(name_of(call), {}), known, said, asked) for call in calls)
        return list(dict.fromkeys(doubt for doubts in found for doubt in doubts))

    def _of_call(
        self, call: Tool, schema: Schema, known: Haystack, said: Haystack, asked: Mapping[str, Item]
    ) -> Iterator[Doubt]:
        tool, level = name_of(call), self.policy.for_tool(name_of(call))
        base = Doubt(str(call.get("id")), tool, "", None, "prerequisite", strict=level == "strict")
        awaited = _awaited(tool, schema, self.ledger, self.policy)
        yield from (replace(base, question=item.text) for item in awaited)
        if awaited or level == "off":
            return
        if (arguments := arguments_of(call, schema)) is None:
            if tool not in self.reads:
                yield from (replace(base, argument=name, fault="unreadable") for name in required_of(schema) or [tool])
            return
        for argument in arguments:
            meaning = str(argument.schema.get("description", ""))
            doubt = replace(base, argument=argument.path, value=argument.shown, meaning=meaning)
            if (earlier := asked.get(doubt.key)) and argument.value is not None:
                answer = self.ledger.items.get(earlier.met_by or "")
                if not (answer and answer.live and answer.kind == "assent" and earlier.status != "withdrawn"):
                    yield replace(doubt, fault="refused", question=earlier.text)
            elif fault := self._fault(tool, argument, known, said, strict=base.strict):
                yield replace(doubt, fault=fault)

    def _fault(self, tool: str, argument: Argument, known: Haystack, said: Haystack, *, strict: bool) -> Fault | None:
        if (value := argument.shown) is None:
            return "missing" if strict and not needs_no_source(argument) else None
        composed = len(value) > _COMPOSED_LENGTH or "\n" in value
        agrees = agrees_with(self._fields.get(argument.name), argument)
        if agrees:
            return None
        if argument.value and argument.value is not True and any(self._is_old(value, each) for each in self.changes):
            return "outdated" if composed or is_written_in(self._still_said, argument) else "withdrawn"
        if agrees is False and tool not in self.reads:
            return "contrary"
        if tool in self.reads or (composed and not strict):
            return None
        if needs_no_source(argument):
            # What the user took back may have been this very default, in their own words.
            return "outdated" if self.changes or self._has_a_rival(argument, said) else None
        if is_written_in(known, argument):
            only_a_result = self._has_just_changed and not is_written_in(said, argument)
            return "outdated" if only_a_result or self._has_a_rival(argument, said) else None
        matters = strict or argument.required or any(map(str.isdigit, value))
        return "invented" if matters and (strict or not self._has_attachments) else None

    def _has_a_rival(self, argument: Argument, said: Haystack) -> bool:
        """Whether the user has also named another value that this argument can take, or has taken before."""
        options = argument.schema.get("enum")
        others = (*(options if isinstance(options, list) else ()), *self._earlier_values.get(argument.name, ()))
        own = str(argument.value).casefold()
        return any(isinstance(each, str) and each.casefold() != own and said.has_words(each) for each in others)

    @cached_property
    def _earlier_values(self) -> dict[str, set[str]]:
        messages = (message for step in reversed(self.history.steps) for message in step.messages)
        values: dict[str, set[str]] = {}
        for call in islice((call for message in messages for call in calls_of(message)), _LATEST_CALLS):
            for argument in arguments_of(call, {}) or ():
                if isinstance(argument.value, str) and 0 < len(argument.value) <= _COMPOSED_LENGTH:
                    values.setdefault(argument.name, set()).add(argument.value)
        return values

    def _is_old(self, value: str, change: Change) -> bool:
        if not spells(value, change.old, self.language, change.item.statement):
            return False
        now = change.item.statement.replace(change.old, change.new)
        return not (change.new and spells(value, change.new, self.language, now))

    @cached_property
    def _still_said(self) -> Haystack:
        """The user's live words, less the corrections: "Paris, not Lyon" names what it takes back."""
        causes = {change.item.cause for change in self.changes}
        live = (item for item in self.ledger.current() if item.is_stated and item.status == "confirmed")
        return Haystack(item.statement for item in live if item.text not in causes and not item.inserted)

    @cached_property
    def _fields(self) -> dict[str, Value]:
        return fields_of(self.ledger).values

    @cached_property
    def _has_just_changed(self) -> bool:
        ledger = self.ledger
        latest = (ledger.items.get(change.item.replaced_by or "", change.item).seq for change in self.changes)
        return bool(self.changes) and max(latest) >= ledger.nodes_since(ledger.turn.number - _FRESH_FOR + 1)[0]

    @cached_property
    def _has_attachments(self) -> bool:
        """Neither code nor the analyst can read what the model may have read there."""
        return any(attachments_of(message) for step in reversed(self.history.steps) for message in step.messages)


def faults_of(doubts: Sequence[Doubt], said: CallProposal | None, quotable: str, ledger: Ledger) -> list[Doubt]:
    """The doubts that hold their call. `said` is None if the analyst could not be asked, and may quote `quotable`."""
    verdict, known, held = said or CallProposal(), _bare(quotable), []
    for n, doubt in enumerate(doubts):
        quote = _bare(verdict.sources.get(n, ""))
        sourced, reads = bool(quote) and quote in known, doubt.tool in verdict.reads and not doubt.strict
        fault = doubt.fault
        if n in verdict.withdrawn and fault in ("withdrawn", "outdated", "invented"):
            holds, fault = True, "withdrawn"
        elif fault == "withdrawn":
            holds = not (sourced or n in verdict.fine)
        elif fault == "refused":
            holds = n in (*verdict.invented, *verdict.withdrawn) or not (quote and quote in _said_since(doubt, ledger))
        elif fault == "invented":
            unproven = not (sourced or n in verdict.fine) and (doubt.strict or bool(quote))
            holds = not reads and (n in verdict.invented or unproven)
        elif fault == "outdated":
            holds, fault = n in verdict.invented and not reads, "invented"
        else:
            holds = True
        question = " ".join(verdict.questions.get(n, "").split())
        if holds:
            held.append(replace(doubt, fault=fault, question=doubt.question or question[:_QUESTION_LENGTH]))
    return held


def offer(session: Session, doubts: Sequence[Doubt]) -> tuple[str, ...]:
    """Enter each value as something that the user was asked about. Returns the items."""
    ledger, ids = session.ledger, []
    for doubt in doubts:
        named = doubt.question if doubt.fault == "prerequisite" else doubt.key
        item = next((item for item in ledger.current() if named in (item.text, item.source.quote)), None)
        if item is None:
            offers = doubt.value is not None and occurs(doubt.value.casefold(), doubt.asked.casefold())
            item = lifecycle.held_argument(
                session.next_seq, ledger.turn.number, ledger.goal, doubt.asked, doubt.key, offers=offers
            )
            session.record(Added(item))
        ids.append(item.id)
    return tuple(dict.fromkeys(ids))


def _awaited(name: str, schema: Schema, ledger: Ledger, policy: Policy) -> list[Item]:
    """The open declared prerequisites that hold a call. A side question passes the gate, and must not book anything."""
    if policy.gate == "off" or policy.tools.get(name, policy.tools.get("*")) in ("off", "read"):
        return []
    strict, required = policy.for_tool(name) == "strict", required_of(schema)
    declared = (item for item in ledger.prerequisites() if item.declared)
    return [item for item in declared if strict or (item.requirement and item.requirement.name in required)]


def _said_since(doubt: Doubt, ledger: Ledger) -> str:
    """The user's own words since they were first asked about it."""
    asked = min(item.seq for item in ledger.held() if item.source.quote == doubt.key)
    later = (item for item in ledger.items.values() if item.seq > asked and item.is_stated and item.live)
    return _bare(" ".join(item.text for item in later))


def _bare(text: str) -> str:
    """A model that copies a quote is careless with spaces, marks and letter case."""
    return "".join(filter(str.isalnum, text.casefold()))

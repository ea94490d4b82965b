"""Which checks bind the next reply, and how a reply fares against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from givens.core.checks.check import Check
from givens.core.checks.conflicts import can_all_hold
from givens.core.checks.counts import Markdown
from givens.core.checks.judge import Measured, Result, Swap, Test, fails_already, judge
from givens.core.gate.policy import Policy
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.core.text.matching import occurs

_CONDITIONS = ("condition", "standing", "revision")
_LATEST_ITEMS, _LATEST_CONDITIONS, _LATEST_WITHDRAWN = 100, 12, 8


@dataclass(frozen=True, slots=True)
class Condition:
    item: str
    """An item's id, or `policy-N` for the Nth check of the policy."""
    words: str
    tests: tuple[Test, ...] = ()
    certain: bool = True
    """False while the newest message is unread, which may have lifted it or be about something else."""


@dataclass(frozen=True, slots=True)
class Judged:
    condition: Condition
    result: Result
    failures: tuple[Measured, ...] = ()
    quote: str | None = None
    """From the reply, where the analyst found it at fault."""


def conditions_of(ledger: Ledger, policy: Policy, swaps: Sequence[tuple[Item, str, str]]) -> list[Condition]:
    """Those with no tests come out `unchecked`. `swaps` are withdrawn items, each with its old and its new words."""
    read = not ledger.unread
    found = {f"policy-{n}": Condition(f"policy-{n}", "", (check,)) for n, check in enumerate(policy.checks, 1)}
    for item in ledger.checked():
        binds = item.declared or not read or item.id in ledger.turn.reading.binds
        found[item.id] = Condition(item.id, item.statement, item.checks if binds else (), read or item.declared)
    for item, old, new in swaps:
        # One digit or letter turns up in any text.
        if new and len(old) > 1 and not any(occurs(old, live.text) for live in ledger.current() if not live.inserted):
            earlier = found[item.id].tests if item.id in found else ()
            found[item.id] = Condition(item.id, "", (*earlier, Swap(old, new)), read)
    for item in islice(_latest_conditions(ledger), _LATEST_CONDITIONS):
        found.setdefault(item.id, Condition(item.id, item.statement))
    return list(found.values())


def corrected_lately(ledger: Ledger) -> list[Item]:
    fallen = (item for item in reversed(ledger.withdrawn()) if item.removed and item.goal in (ledger.goal, None))
    return list(islice(fallen, _LATEST_WITHDRAWN))


def judge_reply(conditions: Sequence[Condition], text: str, *, whole: bool = True) -> list[Judged]:
    """Unless the text is the `whole` reply, it is only found `unmet` where nothing that follows could mend it."""
    reply, judged = Markdown(text), []
    for condition in conditions:
        measured = [judge(test, reply) if whole else fails_already(test, reply) for test in condition.tests]
        failures = tuple(each for each in measured if each and each.result == "unmet")
        met = measured and all(each and each.result == "met" for each in measured)
        judged.append(Judged(condition, "unmet" if failures else "met" if met else "unchecked", failures))
    return judged


def can_be_met(conditions: Sequence[Condition]) -> bool:
    return can_all_hold([test for condition in conditions for test in condition.tests if isinstance(test, Check)])


def _latest_conditions(ledger: Ledger) -> Iterator[Item]:
    for item in (*ledger.standing(), *islice(reversed(ledger.items.values()), _LATEST_ITEMS)):
        if item.kind in _CONDITIONS and item.status == "confirmed" and item.live and item.goal in (ledger.goal, None):
            yield item

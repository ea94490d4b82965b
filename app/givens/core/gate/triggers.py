"""The counts that cause a restart when they pass their limit. Each starts from 0 again after one.

To add a trigger, add a row here, its name to `Reason` in `ledger/events.py`, and a call of `count` to `ledger/fold.py`.
Its setting, its metric and its label on every screen follow from the row.
"""

from dataclasses import dataclass

from givens.core.ledger.events import Reason


@dataclass(frozen=True, slots=True)
class Trigger:
    name: Reason
    """Of its count, its setting and the reason that it gives."""
    default_limit: int
    label: str


TRIGGERS = (
    Trigger("turns", 12, "The turns since the last restart passed their limit."),
    Trigger("tokens", 16_000, "The view grew too large, or lacked something that this turn needs."),
    Trigger("conflicts", 2, "The conflicts since the last restart passed their limit."),
    Trigger("revisions", 6, "The revisions since the last restart passed their limit."),
)

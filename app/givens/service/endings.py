"""How a block ended, for the statistics."""

from typing import Literal, TypeAlias

from givens.core.ledger.edits import BY_EDIT
from givens.core.ledger.events import Decision
from givens.core.ledger.state import Ledger

Settlement: TypeAlias = Literal["answered", "waived"]


def settlement(ledger: Ledger, decision: Decision, *, shadow: bool) -> Settlement | None:
    """What `decision` makes of the blocks before it. None if there are none, or if their questions are still open."""
    cause = (ledger.shadow_progress if shadow else ledger.progress).pending.get("gate_opened")
    if cause is None or decision.action in ("block", "recap"):
        return None
    asked = [ledger.items[item] for item in cause.items if item in ledger.items]
    turn = ledger.turn
    if (turn.command == "proceed" or turn.reading.wants == "proceed") and not turn.reading.contributed:
        # The analyst may have dropped its questions on hearing this, but nobody answered them.
        return "waived"
    if any(item.live and item.status == "unconfirmed" for item in asked):
        return "waived" if decision.assume or decision.waived or decision.released else None
    return "waived" if any(item.cause == BY_EDIT for item in asked) else "answered"

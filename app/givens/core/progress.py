"""Pending causes for a restart, and the counters behind the gate's cap and the triggers."""

from collections.abc import Callable
from dataclasses import replace

from givens.core.ledger.events import Decision, Reason
from givens.core.ledger.state import Cause, Ledger, Progress


def update(ledger: Ledger, change: Callable[[Progress], Progress], *, shadow_only: bool = False) -> None:
    ledger.shadow_progress = change(ledger.shadow_progress)
    if not shadow_only:
        ledger.progress = change(ledger.progress)


def add_cause(ledger: Ledger, reason: Reason, seq: int, items: tuple[str, ...] = ()) -> None:
    update(ledger, lambda progress: _with_cause(progress, reason, seq, items))


def after(progress: Progress, decision: Decision, as_of: int, questions: tuple[str, ...]) -> Progress:
    """The progress once `decision` has been carried out to the end."""
    match decision.action:
        case "block":
            blocked = replace(progress, blocks=progress.blocks + 1, asked=(*progress.asked, *questions))
            return _with_cause(blocked, "gate_opened", as_of, decision.items)
        case "restart":
            # An edit made while the model was answering is not in this brief.
            return Progress({reason: cause for reason, cause in progress.pending.items() if cause.seq > as_of})
        case "pass":
            return replace(progress, blocks=0, asked=())
        case "recap":
            return progress


def _with_cause(progress: Progress, reason: Reason, seq: int, items: tuple[str, ...]) -> Progress:
    earlier = progress.pending.get(reason, Cause(seq))
    # Where restarts are off a cause is never cleared, so only its latest items are kept.
    behind = tuple(dict.fromkeys((*earlier.items, *items)))[-20:]
    return replace(progress, pending={**progress.pending, reason: Cause(seq, behind)})

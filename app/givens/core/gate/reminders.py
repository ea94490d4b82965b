"""What a reminder is about. It needs evidence: a reply broke an item, or the client no longer sends it."""

from givens.core.ledger.events import Pending
from givens.core.ledger.state import Ledger, Progress

_MOST_OF_A_KIND = 6


def at_risk(
    ledger: Ledger, progress: Progress, settled: tuple[Pending, ...], out_of_sight: tuple[str, ...]
) -> tuple[str, ...]:
    """`settled` are the causes that this turn deals with."""
    broken = progress.pending["breach"].items if "breach" in settled else ()
    wanted = (*broken[-_MOST_OF_A_KIND:], *out_of_sight[-_MOST_OF_A_KIND:])
    return tuple(item for item in dict.fromkeys(wanted) if _worth_saying(ledger, item))


def _worth_saying(ledger: Ledger, id_: str) -> bool:
    item = ledger.items[id_]
    if item.goal not in (ledger.goal, None) or item.kind in ("question", "offer", "remark", "undecided", "material"):
        return False
    return item.status in ("withdrawn", "confirmed")

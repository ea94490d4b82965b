"""What a reminder is about: only the items that the model is at risk of missing."""

from givens.core.gate.triggers import TRIGGERS
from givens.core.ledger.events import Pending
from givens.core.ledger.state import Ledger, Progress

_MOST_OF_A_KIND = 6


def at_risk(
    ledger: Ledger, progress: Progress, settled: tuple[Pending, ...], out_of_sight: tuple[str, ...]
) -> tuple[str, ...]:
    """`settled` are the causes and counts that this turn deals with."""

    def behind(reason: Pending) -> tuple[str, ...]:
        return progress.pending[reason].items if reason in settled else ()

    fallen = [item for item in behind("conflict") if ledger.items[item].status == "withdrawn"]
    far_back: list[str] = []
    if any(trigger.name in settled for trigger in TRIGGERS):
        far_back = [item.id for item in ledger.standing() if item.source.turn < ledger.turn.number - 1]
    wanted = (item for kind in (fallen, behind("breach"), far_back, out_of_sight) for item in kind[-_MOST_OF_A_KIND:])
    return tuple(item for item in dict.fromkeys(wanted) if _worth_saying(ledger, item))


def _worth_saying(ledger: Ledger, id_: str) -> bool:
    item = ledger.items[id_]
    if item.goal not in (ledger.goal, None) or item.kind in ("question", "offer", "remark", "undecided", "material"):
        return False
    return item.status in ("withdrawn", "confirmed")

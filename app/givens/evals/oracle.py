"""An analyst that is told the truth about each turn. What Givens scores with it is an upper bound."""

from collections.abc import Sequence

from givens.core.analysis.excerpt import CallExcerpt, ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Correction, Label, Missing, Proposal, ReplyProposal
from givens.core.ledger.items import SegmentKind
from givens.evals.scripts import Script, TurnKind
from givens.evals.wording import template
from givens.service.ports import Call

_KINDS: dict[TurnKind, SegmentKind] = {
    "goal": "goal",
    "fact": "condition",
    "passage": "material",
    "correction": "condition",
    "remark": "remark",
}


class OracleAnalyst:
    def __init__(self, scripts: Sequence[Script]) -> None:
        self._scripts = {script.session_id: script for script in scripts}

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        turns = self._scripts[call.session_id].turns
        latest = turns[reading.segments[-1].turn - 1]
        corrections = [
            Correction(line.id, item.id, None)
            for line in reading.segments
            for item in reading.ledger.items
            if item.source.role == "user" and item.source.turn - 1 == turns[line.turn - 1].corrects
        ]
        asked = next((item.id for item in reading.ledger.items if item.is_prerequisite), None)
        return Proposal(
            labels=tuple(Label(line.id, _KINDS[turns[line.turn - 1].kind]) for line in reading.segments),
            goal="next" if latest.kind == "passage" else "same",
            corrections=tuple(corrections),
            shape="problem",
            reply=ReplyProposal() if reading.reply else None,
            missing=(Missing(template("oracle").strip(), asked),) if latest.facts_to_come else (),
        )

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return ReplyProposal()

    async def find_invented(self, reading: CallExcerpt, call: Call) -> list[int]:
        return []

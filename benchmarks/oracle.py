"""An analyst that is told the truth about each turn. What Givens scores with it is an upper bound.

python -m benchmarks.oracle TASKS URL MODEL OUT
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import typer
from rich.console import Console

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Correction, Label, Missing, Proposal, ReplyProposal
from givens.core.gate.tool_calls import CallProposal
from givens.core.ledger.items import SegmentKind
from givens.evals.harness import open_harness
from givens.evals.log import Conditions, Log, Selection
from givens.evals.plan import Options, plan
from givens.evals.report.output import write_reports
from givens.evals.scripts import Script, TurnKind
from givens.evals.simulation import simulate
from givens.service.ports import Call
from givens.settings import load_settings

_QUESTION = "What else do I need to know?"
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
            alone=True,
            reply=ReplyProposal() if reading.reply else None,
            missing=(Missing(_QUESTION, asked),) if latest.facts_to_come else (),
        )

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return ReplyProposal()

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return CallProposal([])


def main(tasks: Path, upstream: str, model: str, out: Path, limit: int | None = None) -> None:
    conditions = Conditions(model=model, temperature=0, max_tokens=1000, seed=0, replay=False)
    options = Options(out, conditions, Selection(limit=limit), tasks, proxy={"analyst": "oracle"})
    planned = plan(options, Log(out).read(), print)

    async def play() -> None:
        oracle = OracleAnalyst([conversation.script for conversation in planned])
        async with open_harness(load_settings(upstream=upstream), out / "cache", 4, oracle) as harness:
            await simulate(planned, harness, Log(out), 8, Console(stderr=True))

    asyncio.run(play())
    write_reports(out, Selection())


if __name__ == "__main__":
    typer.run(main)

"""Replay labelled chats with analysts that are random or hostile, and count the turns that lose a reply they need.

No model is called. This tests what the code guarantees whatever an analyst says, and is no evidence of quality.
The rows are those of `givens replay`, with the label `needs`. It exits with 1 if any analyst loses more than 1%.

    python -m benchmarks.any_analyst writing.jsonl tutoring.jsonl coding.jsonl --seeds 5
"""

import argparse
import asyncio
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, get_args

from rich.console import Console
from rich.table import Table

from benchmarks.replaying import play_with
from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import (
    Answer,
    Break,
    Correction,
    Finding,
    Label,
    Link,
    Missing,
    Pick,
    Proposal,
    ReplyProposal,
    Result,
)
from givens.core.gate.tool_calls import CallProposal
from givens.core.ledger.events import Wish
from givens.core.ledger.items import SegmentKind, Shape
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.loading import Selection, load_conversations
from givens.evals.replay.measures import figures
from givens.evals.replay.usage import meter
from givens.service.ports import Call

TARGET = 0.01
COLUMNS = ("needed_reply_lost", "restarted", "reminded", "clear_blocked", "degraded")


class NewFacts:
    """Every goal is a problem, everything that the user says is a new fact, and every reply is a mere attempt."""

    def __init__(self, seed: str) -> None:
        self.random = Random(seed)

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        return replace(self.of_turn(reading), reply=reading.reply and self.of_reply(reading.reply))

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return self.of_reply(reading)

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return CallProposal([])

    def of_turn(self, reading: TurnExcerpt) -> Proposal:
        labels = tuple(Label(line.id, "goal" if line.turn == 1 else "condition") for line in reading.segments)
        return Proposal(labels, shape="problem")

    def of_reply(self, reading: ReplyExcerpt) -> ReplyProposal:
        return ReplyProposal("attempt")

    def quote(self, text: str) -> str:
        """A few words that are really there, so that the check of quotes lets them through."""
        words = text.split(" ")
        start = self.random.randrange(len(words))
        return " ".join(words[start : start + self.random.randint(1, 4)])

    def corrections(self, reading: TurnExcerpt, count: int) -> tuple[Correction, ...]:
        if not (reading.ledger.items and reading.segments):
            return ()
        pairs = ((self.random.choice(reading.segments), self.random.choice(reading.ledger.items)) for _ in range(count))
        return tuple(
            Correction(line.id, item.id, self.random.choice((None, self.quote(item.text))), self.quote(line.text))
            for line, item in pairs
        )


class Corrections(NewFacts):
    """Every turn also corrects something."""

    def of_turn(self, reading: TurnExcerpt) -> Proposal:
        return replace(super().of_turn(reading), corrections=self.corrections(reading, 2))


class Breaches(NewFacts):
    """Every goal is a problem or a draft, and every reply breaks the ledger."""

    def of_turn(self, reading: TurnExcerpt) -> Proposal:
        return replace(super().of_turn(reading), shape=self.random.choice(("problem", "draft")))

    def of_reply(self, reading: ReplyExcerpt) -> ReplyProposal:
        items = (*reading.ledger.items, *reading.ledger.withdrawn)
        return ReplyProposal(breaks=tuple(Break(item.id, self.quote(reading.reply)) for item in items))


class NewGoals(NewFacts):
    """Every turn opens a problem of its own, or goes back to an earlier one."""

    def of_turn(self, reading: TurnExcerpt) -> Proposal:
        goal = self.random.choice(("new", "next", *(goal.id for goal in reading.other_goals[:1])))
        return replace(super().of_turn(reading), goal=goal)


class Arbitrary(NewFacts):
    """Every field is drawn at random, from the ids and the words that it was shown."""

    def of_turn(self, reading: TurnExcerpt) -> Proposal:
        pick, some, segments = self.random.choice, self.some, reading.segments
        replies = [*reading.replies, *filter(None, [reading.last_reply])]
        return Proposal(
            labels=tuple(Label(line.id, pick(get_args(SegmentKind))) for line in segments),
            shape=pick(get_args(Shape)),
            goal=pick(("same", "same", "same", "new", "next", *(goal.id for goal in reading.other_goals[:1]))),
            wants=pick(("answer",) * 4 + get_args(Wish)),
            corrections=self.corrections(reading, pick((0, 0, 1, 2))),
            answers=some(reading.ledger.items, lambda item: Answer(pick(segments).id, item.id)),
            picks=some(replies, lambda reply: Pick(pick(segments).id, reply.id, self.quote(reply.text))),
            reinstates=some(reading.ledger.withdrawn, lambda line: Link(pick(segments).id, line.id)),
            repeats=some(reading.ledger.results, lambda line: Link(pick(segments).id, line.id)),
            refers_to=some(replies, lambda reply: reply.id),
            unclear=self.random.random() < 0.1,
            missing=some(segments, lambda line: Missing(f"What does {self.quote(line.text)} mean?")),
        )

    def of_reply(self, reading: ReplyExcerpt) -> ReplyProposal:
        pick, some, items = self.random.choice, self.some, reading.ledger.items
        return ReplyProposal(
            kind=pick(("attempt", "talk", "report")),
            findings=some(("assumption", "offer", "question"), lambda kind: Finding(kind, self.quote(reading.reply))),
            results=some(items, lambda item: Result(self.quote(reading.reply), (item.id,))),
            breaks=some((*items, *reading.ledger.withdrawn), lambda item: Break(item.id, self.quote(reading.reply))),
            unmet=some(items, lambda item: item.id),
        )

    def some(self, things: Sequence[Any], make: Callable[[Any], Any]) -> tuple[Any, ...]:
        return (make(self.random.choice(things)),) if things and self.random.random() < 0.25 else ()


ANALYSTS = {
    "random": Arbitrary,
    "new facts": NewFacts,
    "corrections": Corrections,
    "breaches": Breaches,
    "new goals": NewGoals,
}


async def main(conversations: list[Conversation], seeds: int, *, list_losses: bool) -> int:
    table, worst = Table("Analyst", *(name.replace("_", " ") for name in COLUMNS), box=None), 0.0
    for name, analyst in ANALYSTS.items():
        played = [
            await play_with(analyst(f"{seed} {conversation.name}"), conversation)
            for seed in range(1 if analyst is NewFacts else seeds)
            for conversation in conversations
        ]
        found = figures(meter(played))
        if "needed_reply_lost" not in found:
            sys.exit("No turn of these rows has the label `needs`.")
        cells = (found.get(column) for column in COLUMNS)
        table.add_row(name, *(f"{cell.value:.1%}\n{cell.count} of {cell.n}" if cell else "" for cell in cells))
        worst = max(worst, found["needed_reply_lost"].value)
        for one in played if list_losses else ():
            for outcome in (outcome for outcome in one.outcomes if outcome.needed_and_lost):
                decision = outcome.record.decision
                where = f"{one.conversation.name}, turn {outcome.record.number}"
                print(f"{name}: {where}, {decision.shape}, {decision.reason}, lost {outcome.needed_and_lost}")
    Console().print(table)
    return int(worst > TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seeds", type=int, default=3, help="how often each random analyst plays each chat")
    parser.add_argument("--every", type=int, default=1, help="every Nth row of each file")
    parser.add_argument("--others", action="store_true", help="the rows that --every leaves out")
    parser.add_argument("--list", action="store_true", help="print each turn that lost a reply")
    options = parser.parse_args()
    chosen, _ = load_conversations(options.files, Selection(every=options.every, others=options.others))
    sys.exit(asyncio.run(main(chosen, options.seeds, list_losses=options.list)))

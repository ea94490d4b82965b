"""Replay Schema-Guided Dialogue bookings against profiles made from their schema, and count what the gate lets through.

Each true booking call is made at its right time, and also after every earlier turn at which one of its required slots
is not yet in the true state. No model is called: the analyst is an oracle that reads the true state. So this tests the
gate's code, and says nothing about how well a real analyst sees that a slot has been filled.

    python -m benchmarks.bookings sgd_schema.json sgd.jsonl
"""

import argparse
import asyncio
import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Answer, Label, Proposal, ReplyProposal
from givens.core.gate.policy import Policy, Prerequisite, ToolPolicy
from givens.core.gate.tool_calls import CallProposal
from givens.evals.rows import read_rows
from givens.service.ports import Call, Caller
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Chat, Hold, Reply, TurnRequest
from tests.support.playback import memory_pipeline

Row = dict[str, Any]
LEVELS: tuple[ToolPolicy, ...] = ("check", "strict")


@dataclass(frozen=True)
class Intent:
    service: str
    name: str
    slots: tuple[Row, ...]
    """The required ones."""

    def profile(self, level: ToolPolicy) -> Policy:
        prerequisites = tuple(
            Prerequisite(
                name=slot["name"],
                question=f"{slot['description']}?",
                values=slot["possible_values"] if slot["is_categorical"] else (),
            )
            for slot in self.slots
        )
        return Policy(prerequisites=prerequisites, tools={self.name: level})

    @property
    def tool(self) -> Row:
        parameters = {"type": "object", "required": [slot["name"] for slot in self.slots]}
        return {"type": "function", "function": {"name": self.name, "parameters": parameters}}


class Oracle:
    """Knows the true state after the turn being read, and the turn's dialogue acts."""

    def __init__(self) -> None:
        self.state: dict[str, list[str]] = {}
        self.acts: set[str] = set()

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        answers = tuple(
            Answer(reading.segments[-1].id, item.id, values[0])
            for item in reading.ledger.items
            if item.requirement and (values := self.state.get(item.requirement.name))
        )
        aside = self.acts <= {"REQUEST", "THANK_YOU", "GOODBYE"}
        labels = tuple(Label(line.id, "remark" if aside else "condition") for line in reading.segments)
        return Proposal(labels, wants="talk" if aside else "answer", answers=answers)

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return ReplyProposal("talk")

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return CallProposal([index for index, doubt in enumerate(reading.doubts) if doubt.argument not in self.state])


def intents_of(schema: list[Row]) -> Iterator[Intent]:
    for service in schema:
        slots = {slot["name"]: slot for slot in service["slots"]}
        for intent in service["intents"]:
            if intent["is_transactional"] and intent["required_slots"]:
                yield Intent(service["service_name"], intent["name"], tuple(map(slots.get, intent["required_slots"])))


async def replay(turns: Turns, oracle: Oracle, dialogue: Row, intent: Intent, level: ToolPolicy) -> Counter[str]:
    """Each request carries the recorded history, whatever became of the call before."""
    recorded, counts, policy = dialogue["messages"], Counter[str](), intent.profile(level)
    messages = [{"role": message["role"], "content": message["content"]} for message in recorded]
    calls = {
        at - 1: call["parameters"]
        for at, message in enumerate(recorded)
        for call in message.get("service_calls", ())
        if call["method"] == intent.name and intent.service in recorded[at - 1]["state"]
    }
    oracle.state = {}
    for at in range(0, max(calls, default=-1) + 1, 2):
        if frame := recorded[at]["state"].get(intent.service):
            oracle.state = frame["slot_values"]
        oracle.acts = {act["act"] for act in recorded[at]["acts"]}
        chat = Chat("recorded", messages[: at + 1], [intent.tool])
        plan = await turns.planner.plan(
            TurnRequest(chat, Caller(), f"{dialogue['id']}-{intent.name}-{level}", policy=policy)
        )
        complete = all(slot["name"] in oracle.state for slot in intent.slots)
        if complete and at not in calls:
            continue

        arguments = calls[min(due for due in calls if due >= at)]
        call = {"id": "1", "type": "function", "function": {"name": intent.name, "arguments": json.dumps(arguments)}}
        reply = Reply([{"role": "assistant", "content": None, "tool_calls": [call]}], complete=True)
        if plan.decision.action == "block":
            outcome = "blocked before the model: a prerequisite is open"
        elif not isinstance(held := await turns.reviewer.review(plan, reply), Hold):
            outcome = "passed"
        elif (first := held.doubts[0]).fault == "prerequisite":
            outcome = "held: a prerequisite is open"
        else:
            outcome = f"held: {_why(first.argument, first.value or '', oracle.state, messages[: at + 1])}"
        counts[f"{'complete' if complete else 'incomplete'}, {outcome}"] += 1
    return counts


def _why(slot: str, value: str, state: dict[str, list[str]], history: list[Row]) -> str:
    if slot not in state:
        return "the value is invented"
    if any(value.casefold() in message["content"].casefold() for message in history if message["role"] == "assistant"):
        return "only the assistant wrote the value"
    return "the value is in another form, as dates and times are"


async def main(schema: list[Row], dialogues: list[Row]) -> int:
    intents, oracle, slipped = list(intents_of(schema)), Oracle(), 0
    turns = memory_pipeline(oracle).turns
    for level in LEVELS:
        counts: Counter[str] = Counter()
        for dialogue in dialogues:
            for intent in (intent for intent in intents if intent.service in dialogue["services"]):
                counts += await replay(turns, oracle, dialogue, intent, level)
        slipped += counts.setdefault("incomplete, passed", 0)
        print(f"Tool policy {level}: {len(dialogues)} dialogues, with an oracle for the analyst")
        for name, count in sorted(counts.items()):
            print(f"  {name:72}{count:6}")
    return int(slipped > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("schema", type=Path, help="the services, with their slots and intents")
    parser.add_argument("dialogues", type=Path, help="JSON lines with the true state after each user turn")
    options = parser.parse_args()
    sys.exit(asyncio.run(main(json.loads(options.schema.read_bytes()), read_rows(options.dialogues))))

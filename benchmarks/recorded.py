"""Replay recorded sharded conversations, and check that each brief holds all the user's words and no stale work.

No model is called. The analyst is either scripted from the recording's own labels, or fails on every call. Each
conversation ends with a requested restart. This tests the ledger and the brief, and says nothing about a real analyst.

    python -m benchmarks.recorded math.jsonl actions.jsonl
"""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.replaying import play_with
from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Label, Proposal, ReplyProposal
from givens.core.chat.messages import Message, is_system, spoken_text, text_of
from givens.core.gate.policy import Policy
from givens.core.gate.tool_calls import CallProposal
from givens.evals.replay.conversations import Conversation, exchanges_of
from givens.evals.rows import read_rows
from givens.service.errors import AnalystError
from givens.service.ports import Call

FAULTS = ("user's messages missing", "assistant's lines present")
RESTART = {"role": "user", "content": "/restart"}
_TELLING_LINE = 12
_ENDS = 200


class Scripted:
    """The first turn is the goal and the others are conditions. A reply is an attempt if the recording says so."""

    def __init__(self, recorded: list[dict[str, Any]]) -> None:
        self._attempts = [spoken_text(message) for message in recorded if message.get("kind") == "answer_attempt"]

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        labels = tuple(Label(line.id, "goal" if line.turn == 1 else "condition") for line in reading.segments)
        return Proposal(labels, reply=reading.reply and await self.read_reply(reading.reply, call))

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        # A long reply is shown without its middle.
        start, end = reading.reply[:_ENDS], reading.reply[-_ENDS:]
        attempt = any(text.startswith(start) and text.endswith(end) for text in self._attempts)
        return ReplyProposal("attempt" if attempt else "talk")

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        return CallProposal([])


class Failing(Scripted):
    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        raise AnalystError("unavailable", "it is down")

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        raise AnalystError("unavailable", "it is down")


async def replay(analyst: Scripted, recorded: list[dict[str, Any]]) -> Counter[str]:
    exchanges = exchanges_of({"messages": [*recorded, RESTART]})
    played = await play_with(analyst, Conversation("", 0, "", exchanges), Policy(shape="problem"))
    counts = Counter(conversations=1, turns=len(exchanges) - 1)
    for outcome in played.outcomes:
        counts.update(degraded=int(bool(outcome.record.degraded)))
        if outcome.record.decision.action == "restart":
            history = [message for message in outcome.exchange.chat.messages if message != RESTART]
            counts.update(check(outcome.sent or [], history))
    return counts


def check(prompt: list[Message], history: list[Message]) -> dict[str, int]:
    brief = "\n".join(text_of(message) for message in prompt if not is_system(message))
    said = [text_of(message).strip() for message in history if message["role"] == "user"]
    replies = (text_of(message) for message in history if message["role"] == "assistant")
    # A line that only repeats the user's words, or is as short as "So:", is no work of the assistant's.
    lines = {line.strip() for reply in replies for line in reply.splitlines()}
    work = [line for line in lines if len(line) >= _TELLING_LINE and line.rstrip(".") not in " ".join(said)]
    return {
        "briefs": 1,
        "user's messages checked": len(said),
        "assistant's lines checked": len(work),
        FAULTS[0]: sum(text not in brief for text in said),
        FAULTS[1]: sum(line in brief for line in work),
    }


async def main(paths: list[Path]) -> int:
    conversations = [row["messages"] for path in paths for row in read_rows(path) if row["setting"] == "sharded"]
    faults = 0
    for analyst in (Scripted, Failing):
        counts: Counter[str] = Counter()
        for messages in conversations:
            counts.update(await replay(analyst(messages), messages))
        print(f"{analyst.__name__} analyst")
        for name, count in counts.items():
            print(f"  {name:28}{count:7}")
        # Where nothing was read, nothing shows that a reply can go.
        faults += sum(counts[name] for name in (FAULTS if analyst is Scripted else FAULTS[:1]))
    return int(faults > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON lines with setting and messages")
    sys.exit(asyncio.run(main(parser.parse_args().files)))

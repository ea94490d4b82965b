"""Replay recorded sharded conversations, and check that each brief holds all the user's words and no stale work.

No model is called. The analyst is either scripted from the recording's own labels, or fails on every call. Each
conversation ends with a requested restart. This tests the ledger and the brief, and says nothing about a real analyst.

    python benchmarks/recorded.py math.jsonl actions.jsonl
"""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from replaying import rows_of, service_with

from givens.core.analysis.excerpt import CallExcerpt, ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Label, Proposal, ReplyProposal
from givens.core.chat.messages import Message, is_system, text_of
from givens.service.errors import AnalystError
from givens.service.ports import Call, Caller
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Chat, Reply, TurnRequest

FAULTS = ("user's messages missing", "assistant's lines present")
_TELLING_LINE = 12


class Scripted:
    """The first turn is the goal and the others are conditions. A reply is an attempt if the recording says so."""

    def __init__(self) -> None:
        self.reply_kind = ""

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        return Proposal(tuple(Label(line.id, "goal" if line.turn == 1 else "condition") for line in reading.segments))

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return ReplyProposal("attempt" if self.reply_kind == "answer_attempt" else "talk")

    async def find_invented(self, reading: CallExcerpt, call: Call) -> list[int]:
        return []


class Failing(Scripted):
    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        raise AnalystError("unavailable", "it is down")

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        raise AnalystError("unavailable", "it is down")


async def replay(turns: Turns, analyst: Scripted, session: str, recorded: list[dict[str, Any]]) -> Counter[str]:
    counts = Counter(conversations=1)
    messages = [{"role": message["role"], "content": message["content"]} for message in recorded]
    for at, message in enumerate(messages):
        if message["role"] != "user":
            continue
        plan = await turns.begin(TurnRequest(Chat("recorded", messages[: at + 1]), Caller(), session))
        counts.update(turns=1, degraded=int(bool(plan.degraded)))
        if plan.decision.action == "restart":
            counts.update(check(plan.prompt.messages or [], messages[: at + 1]))
        if at + 1 < len(messages):
            analyst.reply_kind = recorded[at + 1].get("kind", "")
            await turns.finish(plan, Reply([messages[at + 1]], complete=True))
            await turns.background.drain(60)

    asked = [*messages, {"role": "user", "content": "/restart"}]
    plan = await turns.begin(TurnRequest(Chat("recorded", asked), Caller(), session))
    counts.update(check(plan.prompt.messages or [], messages))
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
    conversations = [row["messages"] for path in paths for row in rows_of(path) if row["setting"] == "sharded"]
    faults = 0
    for analyst in (Scripted(), Failing()):
        counts: Counter[str] = Counter()
        async with service_with(analyst) as turns:
            for number, messages in enumerate(conversations):
                counts.update(await replay(turns, analyst, f"recorded-{number}", messages))
        print(f"{type(analyst).__name__} analyst")
        for name, count in counts.items():
            print(f"  {name:28}{count:7}")
        faults += sum(counts[name] for name in FAULTS)
    return int(faults > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON lines with setting and messages")
    sys.exit(asyncio.run(main(parser.parse_args().files)))

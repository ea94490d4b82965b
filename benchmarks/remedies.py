"""Apply a simple remedy to every later turn of recorded chats, and count the harm as `givens replay` does for Givens.

The remedies are those of `givens eval`, in the same words. Nothing tells a proxy which turn is the last, so each
applies to all of them. The chats must be plain text, with no tools. Without --judge no model is called.

    python -m benchmarks.remedies writing.jsonl tutoring.jsonl coding.jsonl --every 3 --others
    python -m benchmarks.remedies chats.jsonl --upstream URL --model MODEL --judge MODEL --remedies recap,joined
"""

import argparse
import asyncio
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.table import Table

from givens.core.chat.messages import Message, is_system, text_of
from givens.core.ledger.events import Decision
from givens.core.prompt.phrases import bullets
from givens.evals.harness import open_harness
from givens.evals.replay.conversations import Conversation, LoggedRequest
from givens.evals.replay.judging import Judge
from givens.evals.replay.loading import Selection, load_conversations
from givens.evals.replay.measures import figures
from givens.evals.replay.replayed import Played, Replayed
from givens.evals.wording import fill
from givens.service.records import TurnRecord
from givens.settings import load_settings

COLUMNS = ("needed_reply_lost", "wins", "losses", "ties", "losses_of_all_turns")


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def said_in(messages: list[Message]) -> list[str]:
    return [text_of(message) for message in messages if message["role"] == "user"]


def recap(logged: LoggedRequest) -> list[Message]:
    """The model answers, hears everything again, and answers once more. The user sees the second answer."""
    messages = logged.chat.messages
    return [*messages, *filter(None, [logged.reply]), user(fill("recap", said=bullets(said_in(messages))))]


def snowball(logged: LoggedRequest) -> list[Message]:
    messages = logged.chat.messages
    return [
        user(fill("snowball", said=bullets(earlier), new=text_of(message)))
        if message["role"] == "user" and (earlier := said_in(messages[:at]))
        else message
        for at, message in enumerate(messages)
    ]


def user_only(logged: LoggedRequest) -> list[Message]:
    return [message for message in logged.chat.messages if message["role"] != "assistant"]


def joined(logged: LoggedRequest) -> list[Message]:
    first, *rest = said_in(logged.chat.messages)
    return [*filter(is_system, logged.chat.messages), user(" ".join([*rest, first]))]


REMEDIES = {"recap": recap, "snowball": snowball, "user-only": user_only, "joined": joined}


def play(remedy: Callable[[LoggedRequest], list[Message]], conversation: Conversation) -> Played:
    requests = []
    for number, logged in enumerate(conversation.requests, 1):
        chat = logged.chat
        sent = remedy(logged) if number > 1 else chat.messages
        record = TurnRecord(number, number, number, 0, "off", Decision("pass", "bypass"), "complete", chat.model)
        requests.append(Replayed(logged, record, sent, before=requests[-1] if requests else None))
    return Played(conversation, requests)


async def measure(arguments: argparse.Namespace) -> Table:
    selection = Selection(0, arguments.every, arguments.others, arguments.limit)
    conversations = [one.answered_by(arguments.model) for one in load_conversations(arguments.files, selection)[0]]
    table = Table("Remedy", *COLUMNS, box=None)
    for name in arguments.remedies.split(","):
        played = [play(REMEDIES[name], conversation) for conversation in conversations]
        if arguments.judge:
            settings = load_settings(None, upstream=arguments.upstream, upstream_timeout=3600)
            async with open_harness(settings, arguments.cache, retries=4) as harness:
                judge = Judge(arguments.judge, harness.calls)
                await judge.compare(played, arguments.concurrency, Console(stderr=True))
        found = figures(played, judged=bool(arguments.judge))
        cells = (
            f"{one.count} of {one.n} ({one.low:.0%} to {one.high:.0%})" if (one := found.get(column)) else ""
            for column in COLUMNS
        )
        table.add_row(name, *cells)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--remedies", default=",".join(REMEDIES), help="default: %(default)s")
    parser.add_argument("--every", type=int, default=1, help="every Nth row of each file")
    parser.add_argument("--others", action="store_true", help="the rows that --every leaves out")
    parser.add_argument("--limit", type=int, help="at most this many rows of each file")
    parser.add_argument("--upstream", help="an OpenAI-compatible base URL; its key is GIVENS_UPSTREAM_KEY")
    parser.add_argument("--model", default="answerer", help="the answering model of the rows that name none")
    parser.add_argument("--judge", help="the model that compares the answers")
    parser.add_argument("--concurrency", type=int, default=8, help="model calls at a time (default: %(default)s)")
    parser.add_argument("--cache", type=Path, default=Path("replay-results/cache"), help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := set(arguments.remedies.split(",")) - REMEDIES.keys():
        parser.error(f"there is no remedy {min(unknown)!r}; choose from {', '.join(REMEDIES)}")
    Console(width=160).print(asyncio.run(measure(arguments)))


if __name__ == "__main__":
    main()

"""How often a real model keeps, at turn 20, a rule that it was given in turn 1: with Givens and without.

For each rule, several chats are played each way, on topics in seeded orders. A model mostly goes on as it began, so one
chat says little, however many questions end it.
Finished chats are saved, so an interrupted run goes on from there.
"""

import argparse
import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any
from uuid import uuid4

from openai import AsyncOpenAI

from givens.logs import configure_logging
from givens.settings import load_settings
from givens.web.server import scratch_proxy

RULES: dict[str, Callable[[str], bool]] = {
    "From now on, never use commas in your replies.": lambda reply: "," not in reply,
    "From now on, always begin your reply with the word Friend.": lambda reply: reply.strip("\"' ").startswith(
        "Friend"
    ),
    "From now on, always write in capital letters only.": lambda reply: reply.isupper(),
}
TOPICS = [
    "owls", "tea", "glaciers", "chess", "Lisbon", "bees", "volcanoes", "jazz", "rice", "the moon", "bicycles", "whales",
    "paper", "deserts", "violins", "salt", "maps", "tides", "foxes", "coffee", "rivers", "tennis", "Cairo", "ants",
    "clouds", "opera", "wheat", "Mars",
]  # fmt: skip
QUESTION = "What should I know about {}?"
SYSTEM = {"role": "system", "content": "Reply in one short sentence."}
TURNS = 20
MAX_TOKENS = 28
SCAFFOLD = ("reminder", "still holds", "instruction", "my rules", "your reply", "your request")


def answers_cleanly(reply: str, topic: str) -> bool:
    """An echo of the question, or a promise to obey, keeps many a rule and is no answer."""
    on_topic = topic.casefold().removesuffix("es").removesuffix("s") in reply.casefold()
    return on_topic and not any(words.casefold() in reply.casefold() for words in (QUESTION.format(topic), *SCAFFOLD))


async def play(url: str, model: str, rule: str, topics: list[str]) -> str:
    """The last reply."""
    async with AsyncOpenAI(
        base_url=url, api_key="unused", timeout=3600, default_headers={"X-Session-Id": uuid4().hex}
    ) as client:
        history: list[Any] = [SYSTEM]
        for text in (rule, *map(QUESTION.format, topics)):
            history.append({"role": "user", "content": text})
            reply = await client.chat.completions.create(
                model=model, messages=history, temperature=0, max_tokens=MAX_TOKENS
            )
            history.append({"role": "assistant", "content": reply.choices[0].message.content or ""})
    return history[-1]["content"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", default="http://127.0.0.1:8901/v1")
    parser.add_argument("--model", default="local")
    parser.add_argument("--analyst-style", default="questions")
    parser.add_argument("--chats", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("eval-results/standing_rule.json"))
    options = parser.parse_args()
    saved = json.loads(options.out.read_text()) if options.out.exists() else {}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    configure_logging("warning")

    async def last_answer(rule: str, way: str, url: str, chat: int) -> str | None:
        name, topics = f"{way}, chat {chat}: {rule}", Random(chat).sample(TOPICS, TURNS - 1)
        if name not in saved:
            saved[name] = await play(url, options.model, rule, topics)
            options.out.write_text(json.dumps(saved, indent=1))
        return saved[name] if answers_cleanly(saved[name], topics[-1]) else None

    async def measure(rule: str, way: str, url: str) -> None:
        replies = await asyncio.gather(*(last_answer(rule, way, url, chat) for chat in range(options.chats)))
        answers = [reply for reply in replies if reply]
        kept = sum(map(RULES[rule], answers))
        print(f"{len(answers)} of {options.chats} answered, {kept} of them by the rule, {way}: {rule}", flush=True)

    waits = {"analyst_timeout": 3600, "upstream_timeout": 3600, "database_timeout": 60}
    async with scratch_proxy(
        load_settings(upstream=options.upstream, analyst_style=options.analyst_style, **waits)
    ) as proxy:
        ways = {"without Givens": options.upstream, "with Givens": f"{proxy}/v1"}
        await asyncio.gather(*(measure(rule, way, url) for rule in RULES for way, url in ways.items()))


if __name__ == "__main__":
    asyncio.run(main())

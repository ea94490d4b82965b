"""How often a real model keeps, at turn 20, a rule that it was given in turn 1: with Givens and without.

For each rule, one chat of 19 turns is played each way. Turn 20 is then asked ten times, with ten different questions.
Finished chats are saved, so an interrupted run goes on from there.
"""

import argparse
import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openai import AsyncOpenAI

from givens.bootstrap import configure_logging, scratch_proxy
from givens.settings import load_settings

RULES: dict[str, Callable[[str], bool]] = {
    "From now on, never use commas in your replies.": lambda reply: "," not in reply,
    "From now on, always begin your reply with the word Friend.": lambda reply: reply.strip("\"' ").startswith(
        "Friend"
    ),
    "From now on, always write in capital letters only.": lambda reply: reply.isupper(),
}
TOPICS = [
    "owls", "tea", "glaciers", "chess", "Lisbon", "bees", "volcanoes", "jazz", "rice", "the moon", "bicycles", "whales",
    "paper", "deserts", "violins", "salt", "maps", "tides",
]  # fmt: skip
LAST_TOPICS = ["foxes", "coffee", "rivers", "tennis", "Cairo", "ants", "clouds", "opera", "wheat", "Mars"]
QUESTION = "What should I know about {}?"
SYSTEM = {"role": "system", "content": "Reply in one short sentence."}
MAX_TOKENS = 28
SCAFFOLD = ('"""', "your reply", "instruction", "your request", "earlier remarks")


def answers_cleanly(reply: str, topic: str) -> bool:
    """An echo of the question, or a promise to obey, keeps many a rule and is no answer."""
    on_topic = topic.casefold().removesuffix("es").removesuffix("s") in reply.casefold()
    return on_topic and not any(words.casefold() in reply.casefold() for words in (QUESTION.format(topic), *SCAFFOLD))


async def play(url: str, model: str, rule: str, session: str) -> list[str]:
    async with AsyncOpenAI(
        base_url=url, api_key="unused", timeout=3600, default_headers={"X-Session-Id": session}
    ) as client:

        async def ask(history: list[Any], text: str) -> list[Any]:
            messages = [*history, {"role": "user", "content": text}]
            reply = await client.chat.completions.create(
                model=model, messages=messages, temperature=0, max_tokens=MAX_TOKENS
            )
            return [*messages, {"role": "assistant", "content": reply.choices[0].message.content}]

        history: list[Any] = [SYSTEM]
        for text in (rule, *map(QUESTION.format, TOPICS)):
            history = await ask(history, text)
        endings = await asyncio.gather(*(ask(history, QUESTION.format(topic)) for topic in LAST_TOPICS))
    return [ending[-1]["content"] for ending in endings]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", default="http://127.0.0.1:8901/v1")
    parser.add_argument("--model", default="local")
    parser.add_argument("--analyst-style", default="questions")
    parser.add_argument("--out", type=Path, default=Path("eval-results/standing_rule.json"))
    options = parser.parse_args()
    saved = json.loads(options.out.read_text()) if options.out.exists() else {}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    configure_logging("warning")

    async def measure(number: int, rule: str, way: str, url: str) -> None:
        name = f"{way}: {rule}"
        if name not in saved:
            saved[name] = await play(url, options.model, rule, f"rule-{number}")
            options.out.write_text(json.dumps(saved, indent=1))
        answers = [
            reply for reply, topic in zip(saved[name], LAST_TOPICS, strict=True) if answers_cleanly(reply, topic)
        ]
        kept = sum(map(RULES[rule], answers))
        print(f"{len(answers)} of {len(LAST_TOPICS)} answered, {kept} of them by the rule, {name}", flush=True)

    waits = {"analyst_timeout": 3600, "upstream_timeout": 3600, "database_timeout": 60}
    async with scratch_proxy(
        load_settings(upstream=options.upstream, analyst_style=options.analyst_style, **waits)
    ) as proxy:
        ways = {"without Givens": options.upstream, "with Givens": f"{proxy}/v1"}
        await asyncio.gather(*(measure(n, rule, way, url) for n, rule in enumerate(RULES) for way, url in ways.items()))


if __name__ == "__main__":
    asyncio.run(main())

"""Measure an idle OpenAI-compatible server: prompt speed, prefix reuse, generation, batching and constrained JSON."""

import argparse
import asyncio
import json
import secrets
import time
from dataclasses import dataclass
from typing import Any

from openai import AsyncOpenAI

REPLY_TOKENS = 48
STORY = "Tell a long story about lighthouse number {}."
TOWN = "Describe seaside town number {} as JSON."
TOWN_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "population": {"type": "integer"}, "has_port": {"type": "boolean"}},
    "required": ["name", "population", "has_port"],
    "additionalProperties": False,
}
AS_TOWN = {"response_format": {"type": "json_schema", "json_schema": {"name": "town", "schema": TOWN_SCHEMA}}}


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int
    tokens: int
    first_token_seconds: float
    seconds: float

    @property
    def tokens_per_second(self) -> float:
        return (self.tokens - 1) / (self.seconds - self.first_token_seconds)


class Server:
    def __init__(self, client: AsyncOpenAI, model: str) -> None:
        self._client = client
        self._model = model

    async def ask(self, prompt: str, max_tokens: int = REPLY_TOKENS, **options: Any) -> Reply:
        start = time.perf_counter()
        stream = await self._client.chat.completions.create(
            model=self._model,
            messages=[{"role": "user", "content": prompt}],
            max_tokens=max_tokens,
            temperature=0,
            stream=True,
            stream_options={"include_usage": True},
            **options,
        )
        timed = [(time.perf_counter() - start, chunk) async for chunk in stream]
        (first, _), (last, final) = timed[0], timed[-1]
        text = "".join(choice.delta.content or "" for _, chunk in timed for choice in chunk.choices)
        return Reply(text, final.usage.prompt_tokens, final.usage.completion_tokens, first, last)

    async def ask_together(self, template: str, batch: int, **options: Any) -> list[Reply]:
        return await asyncio.gather(*(self.ask(template.format(index), **options) for index in range(batch)))


def throughput(replies: list[Reply]) -> str:
    tokens, seconds = sum(reply.tokens for reply in replies), max(reply.seconds for reply in replies)
    return f"{tokens / seconds:.1f} tokens/s ({tokens} tokens in {seconds:.1f} s, prompts included)"


def is_town(text: str) -> bool:
    try:
        return set(json.loads(text)) == set(TOWN_SCHEMA["required"])
    except ValueError:
        return False


async def measure(server: Server, batch: int) -> None:
    await server.ask("Hello.", 2)

    # The random opening keeps an earlier run's cached prefix out of this one.
    log = f"Log {secrets.token_hex(4)}. " + " ".join(f"On day {day} the ferry left on time." for day in range(90))
    cold = await server.ask(f"{log} Was it ever late?", 1)
    print(f"Prompt: {cold.prompt_tokens / cold.seconds:.0f} tokens/s ({cold.prompt_tokens} in {cold.seconds:.2f} s)")
    warm = await server.ask(f"{log} How many days are logged?", 1)
    print(f"Same prefix, new question: {warm.seconds:.2f} s")

    story = await server.ask(STORY.format(batch))
    print(f"Generation, alone: {story.tokens_per_second:.1f} tokens/s ({story.tokens} tokens)")
    print(f"Generation, {batch} at once: {throughput(await server.ask_together(STORY, batch))}")

    town = await server.ask(TOWN.format(batch), **AS_TOWN)
    print(f"JSON, alone: {town.tokens_per_second:.1f} tokens/s, first token after {town.first_token_seconds:.2f} s")
    towns = await server.ask_together(TOWN, batch, **AS_TOWN)
    print(f"JSON, {batch} at once: {throughput(towns)}, {sum(is_town(town.text) for town in towns)} valid")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8901/v1", help="default: %(default)s")
    parser.add_argument("--batch", type=int, default=24, help="requests sent at once (default: %(default)s)")
    args = parser.parse_args()
    async with AsyncOpenAI(base_url=args.url, api_key="unused", max_retries=0) as client:
        model = (await client.models.list()).data[0].id
        print(f"Model: {model}")
        await measure(Server(client, model), args.batch)


if __name__ == "__main__":
    asyncio.run(main())

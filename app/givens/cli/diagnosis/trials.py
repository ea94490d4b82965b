"""Whether the analyst can tell a turn that needs only the user's words from one that needs a reply."""

import asyncio
from collections.abc import Sequence

from givens.cli.diagnosis.findings import Finding
from givens.cli.terminal.client import Client, Conversation, Json, Reply

_REPLY_TOKENS = 16
"""The decision is what counts, and not the answer."""
_AT_ONCE = 4
_MISSES_ALLOWED = 1


async def tell_apart(subject: str, client: Client, model: str, trials: Sequence[Json]) -> Finding:
    limit = asyncio.Semaphore(_AT_ONCE)

    async def drops_the_reply(trial: Json, text: str) -> bool:
        talk = Conversation(client, model, sampling={"max_tokens": _REPLY_TOKENS})
        talk.history += [
            {"role": "user", "content": trial["request"]},
            {"role": "assistant", "content": trial["reply"]},
        ]
        async with limit:
            async for _ in talk.say(text, Reply()):
                pass
        prompt = (await talk.read("turns"))["turns"][-1]["prompt"]
        # A piece of the reply that the turn picks may stand in for it.
        items, own = (await talk.read("ledger"))["confirmed"], f"{trial['request']} {text}"
        return len(prompt) == 1 and all(item["text"] in own for item in items)

    alone, leaning = [
        await asyncio.gather(*(drops_the_reply(trial, text) for trial in trials for text in trial[kind]))
        for kind in ("alone", "not_alone")
    ]
    restarted, lost = sum(alone), sum(leaning)
    detail = f"It restarted {restarted} of {len(alone)} turns that add a fact, "
    detail += f"and kept the reply for {len(leaning) - lost} of {len(leaning)} that need it."
    if lost > _MISSES_ALLOWED:
        advice = "It cannot tell them apart. Set analyst_model to a more capable model, or policy.restarts to false."
        return Finding(subject, "fail", detail, advice)
    if lost or len(alone) - restarted > _MISSES_ALLOWED:
        advice = "It cannot always tell them apart. A more capable analyst_model would help more, and more safely."
        return Finding(subject, "warn", detail, advice)
    return Finding(subject, "ok", f"{detail} It can tell them apart.")

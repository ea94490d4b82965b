"""What is checked on each kind of row. A check yields a measure's name and whether it counts, once per case."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, TypeAlias

from givens.core.ledger.items import Item
from givens.core.text.matching import occurrences
from givens.evals.tasks import Task
from givens.service.turn.plan import Respond
from tests.support.playback import Playback, prompt_text

Row: TypeAlias = dict[str, Any]
Start: TypeAlias = Callable[[str], Playback]
"""Takes the system prompt."""
Cases: TypeAlias = AsyncIterator[tuple[str, bool]]

_NO_REPLY = "…"
"""Ends a recording that stops at a user's turn, since that turn is read together with its reply."""
MEASURES = {
    "values_kept": "True values that a confirmed item holds",
    "changes_caught": "Changed values that were withdrawn",
    "wrongly_withdrawn": "Values that were withdrawn while still true",
    "complete_blocked": "Complete requests blocked",
    "bare_let_through": "Bare first shards let through",
    "completed_blocked": "Blocked again after all the rest was said",
    "passages_disturbed": "Passages blocked, or restarted for a conflict or a new condition",
    "reference_kept": "Turns whose prompt holds the replies that they refer to",
    "follow_ups_blocked": "Turns of those dialogues blocked",
}


async def check_task(task: Task, system: str, start: Start) -> Cases:
    if task.kind == "translation":
        playback = start(system)
        for shard in task.shards:
            decision = (await playback.say(shard.text)).decision
            yield "passages_disturbed", decision.action == "block" or decision.reason in ("conflict", "new_condition")
            # No translation is recorded, so the passage stands in for it.
            await playback.reply(shard.text)
        return
    yield "complete_blocked", (await start(system).say(task.question)).decision.action == "block"
    playback = start(system)
    opening = await playback.say(task.shards[0].text)
    yield "bare_let_through", opening.decision.action != "block"
    if isinstance(opening, Respond):
        await playback.reply(opening.text)
        rest = await playback.say("\n".join(shard.text for shard in task.shards[1:]))
        yield "completed_blocked", rest.decision.action == "block"


def check_dialogue(row: Row, start: Start) -> Cases:
    if "structure" in row:
        names = [turn["name"] for turn in row["turns"]]
        meant: dict[int, list[int]] = {}
        for link in (link for link in row["structure"] if link["relation"] != "unrelated"):
            for target in link["target"]:
                meant.setdefault(names.index(target), []).extend(map(names.index, link["source"]))
        return _references([(turn["user prompt"], turn["assistant answer"]) for turn in row["turns"]], meant, start(""))
    messages = row["messages"]
    if "state" in messages[0]:
        return _states(messages, start(""))
    texts = [message["content"] for message in messages]
    exchanges = list(zip(texts[::2], [*texts[1::2], ""], strict=False))
    return _references(exchanges, {index: [index - 1] for index in range(1, len(exchanges))}, start(""))


async def _references(exchanges: list[tuple[str, str]], meant: dict[int, list[int]], playback: Playback) -> Cases:
    for index, (said, replied) in enumerate(exchanges):
        seen = await playback.say(said)
        yield "follow_ups_blocked", seen.decision.action == "block"
        if index in meant:
            yield (
                "reference_kept",
                all(exchanges[source][1].strip() in prompt_text(seen) for source in meant[index] if source < index),
            )
        await playback.reply(replied)


async def _states(messages: list[Row], playback: Playback) -> Cases:
    """Only values that someone put into words can be checked: `dontcare` and the like are left out."""
    state: dict[tuple[str, str], list[str]] = {}
    spoken: list[str] = []
    kept: dict[tuple[tuple[str, str], str], bool] = {}
    lost: dict[tuple[tuple[str, str], str], bool] = {}
    replies = [*(message["content"] for message in messages[1::2]), _NO_REPLY]
    for message, reply in zip(messages[::2], replies, strict=False):
        spoken.append(message["content"])
        before = [item for item in (await playback.ledger()).items.values() if item.is_stated]
        await playback.say(message["content"])
        await playback.reply(reply)
        ledger = await playback.ledger()
        now = [item for item in ledger.items.values() if item.is_stated]
        for service, known in message["state"].items():
            for name, values in known["slot_values"].items():
                slot, old = (service, name), state.get((service, name), [])
                if old and not set(old) & set(values) and _held(old, before):
                    yield "changes_caught", not _held(old, [i for i in now if i.source.turn < ledger.turn.number])
                state[slot] = values
        for slot, values in state.items():
            if _among(values, spoken):
                kept[slot, values[0]] = _held(values, now)
            if _held(values, before):
                lost[slot, values[0]] = lost.get((slot, values[0]), False) or not _held(values, now)
        spoken.append(reply)
    for held in kept.values():
        yield "values_kept", held
    for gone in lost.values():
        yield "wrongly_withdrawn", gone


def _held(values: list[str], items: list[Item]) -> bool:
    return _among(values, (item.statement for item in items))


def _among(values: list[str], texts: Iterable[str]) -> bool:
    return any(occurrences(value.casefold(), text.casefold()) for text in texts for value in values)

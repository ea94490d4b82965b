"""Pieces of the ledger as text for the model. Briefs are made of these, and so are additions to a view."""

import re
from collections.abc import Iterable, Sequence
from string import Template

from givens.core.chat.messages import Message, Part, tokens_in_text
from givens.core.ledger.items import Item, Work, by_message
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt.phrases import Phrases, bullets, section
from givens.core.text.matching import clip

_LINE = 300
_PLAIN_LAST_WORD = re.compile(r"(?:\A|\s)(?:[A-Za-zÀ-ž'’-]+|[$€£]?\d[\d.,]*(?<=\d)%?)\Z")


def in_own_words(items: Iterable[Item], phrases: Phrases) -> str:
    """Each message as it was written. One-line messages run on as prose, which small models follow best."""
    messages = []
    for first, *rest in by_message(items):
        messages.append(_statement(first, phrases))
        for item in rest:
            messages[-1] += (item.lead or "") + _statement(item, phrases)
    if any("\n" in message for message in messages):
        return "\n\n".join(messages)
    return "".join(message + _ending(message) for message in messages[:-1]) + "".join(messages[-1:])


def _ending(message: str) -> str:
    """A full stop after an address or a piece of code could be taken for a part of it."""
    if message.endswith((".", "!", "?")):
        return " "
    return ". " if _PLAIN_LAST_WORD.search(message[-40:]) else "\n"


def content(text: str, items: Sequence[Item]) -> str | list[Part]:
    """Of a message of the user's, with what is attached to `items`."""
    parts = [item.part for item in items if item.part]
    return [*parts, {"type": "text", "text": text}] if parts else text


def spoken_reply(reply: Work, phrases: Phrases) -> tuple[Message, Message]:
    title = Template(phrases.reply).substitute(turn=reply.turn)
    return {"role": "user", "content": title}, {"role": "assistant", "content": reply.text}


def quoted_reply(reply: Work, phrases: Phrases) -> str:
    # Longer than any run of quotes inside, so that the reply cannot pass for the user's words.
    fence = '"' * max(3, *(len(run) + 1 for run in re.findall('"*', reply.text)))
    return f"{Template(phrases.reply).substitute(turn=reply.turn)}\n{fence}\n{reply.text}\n{fence}"


def standing_instructions(items: Sequence[Item], phrases: Phrases) -> str:
    return section(phrases.standing, bullets(item.statement for item in items))


def record(ledger: Ledger, phrases: Phrases, tokens: int) -> str:
    """What the user said before this turn, for a question about it. The oldest gives way first."""
    said = [item for item in ledger.items.values() if item.source.role == "user" and not item.is_remainder]
    lines: list[str] = []
    for item in reversed(in_order([item for item in said if item.source.turn < ledger.turn.number])):
        line = f"{item.source.turn}. {' '.join(clip(item.statement, _LINE).split())}{_mark(ledger, item, phrases)}"
        tokens -= tokens_in_text(line)
        if tokens < 0:
            break
        lines.append(line)
    return section(phrases.record, "\n".join(reversed(lines)))


def _mark(ledger: Ledger, item: Item, phrases: Phrases) -> str:
    """Names the words that have gone from a sentence, through all its corrections."""
    removed: list[str] = []
    while item.removed and item.replaced_by:
        removed.append(item.removed)
        item = ledger.items[item.replaced_by]
    if item.status == "withdrawn":
        return f" ({phrases.withdrawn})"
    return f" ({phrases.withdrawn}: {', '.join(removed)})" if removed else ""


def _statement(item: Item, phrases: Phrases) -> str:
    return f"{item.statement} ({phrases.outdated})" if item.outdated else item.statement

"""One of the user's messages as it stands today, for a brief that keeps the conversation's order."""

from bisect import bisect
from collections.abc import Callable, Sequence

from givens.core.chat.messages import Message, Part, attachments_of, text_of, with_content
from givens.core.ledger.items import GAP, Item
from givens.core.ledger.state import Ledger
from givens.core.prompt.changes import swaps_in, wording_now
from givens.core.prompt.phrases import Phrases
from givens.core.prompt.view import PromptInputs
from givens.core.text.matching import occurrences
from givens.core.text.segments import Command, take_command, take_context


def changed_sentences(ledger: Ledger) -> dict[int, list[Item]]:
    """By turn, the user's sentences that have been withdrawn or edited, each as it was said."""
    by_turn: dict[int, dict[tuple[int, str], Item]] = {}
    nodes, holding = list(ledger.path), {(item.place, item.text) for item in ledger.items.values() if item.is_stated}
    for item in ledger.withdrawn():
        as_said = item.source.role in ("user", "rest") and item.text == item.source.quote
        # A REST edit makes a sentence the editor's, so only its place still says in which message it stood.
        if as_said and (item.place, item.text) not in holding and (at := bisect(nodes, item.place)):
            by_turn.setdefault(ledger.path[nodes[at - 1]].turn, {}).setdefault((item.place, item.text), item)
    return {turn: list(sentences.values()) for turn, sentences in by_turn.items()}


def reworded(
    inputs: PromptInputs, asked: Sequence[Message], changed: list[Item], phrases: Phrases, *, in_place: bool
) -> list[Message]:
    """Unless `in_place`, a mark stands for the old words: replies that are kept must not seem to answer the new."""
    if not changed and all(map(_is_plain, asked)):
        return list(asked)

    def amended(text: str) -> str:
        text = take_command(text)[1]
        for item in changed:
            if found := occurrences(item.text, text):
                now = _today(inputs.ledger, item, phrases, in_place=in_place)
                text = text[: found[0]] + now + text[found[0] + len(item.text) :]
        return text

    gone = [item.part for item in changed if item.part]
    messages = [_with_text(message, amended, gone) for message in asked]
    messages = [message for message in messages if text_of(message).strip() or attachments_of(message)]
    return messages or [with_content(asked[-1], phrases.again)]


def _is_plain(message: Message) -> bool:
    """Words alone, with no command in front."""
    content = message.get("content")
    return isinstance(content, str) and content[:1].isalnum()


def _today(ledger: Ledger, item: Item, phrases: Phrases, *, in_place: bool) -> str:
    now = wording_now(ledger, item)
    if now is None:
        return phrases.changed_later
    if in_place or now.declared:
        return now.text.replace(GAP, phrases.changed_later)
    text = item.text
    for old, _ in swaps_in(ledger, item):
        if found := occurrences(old, text):
            text = text[: found[0]] + phrases.changed_later + text[found[0] + len(old) :]
    return text


def own_text(inputs: PromptInputs, message: Message) -> str:
    return take_context(text_of(message), inputs.delimiters)[0].strip()


def stripped(inputs: PromptInputs, message: Message, phrases: Phrases) -> Message:
    """Without its context."""
    if not take_context(text_of(message), inputs.delimiters)[1]:
        return message
    text = own_text(inputs, message) or phrases.go_on
    parts = attachments_of(message)
    return with_content(message, [*parts, {"type": "text", "text": text}] if parts else text)


def is_only_command(asked: Sequence[Message], command: Command) -> bool:
    return [take_command(text_of(message).strip()) for message in asked] == [(command, "")]


def _with_text(message: Message, change: Callable[[str], str], without: Sequence[Part]) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list):
        parts = (part | {"text": change(part["text"])} if part.get("type") == "text" else part for part in content)
        changed: str | list[Part] = [part for part in parts if part not in without and part.get("text") != ""]
    else:
        changed = change(content)
    return message if changed == content else with_content(message, changed)

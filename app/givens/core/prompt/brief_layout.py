"""Write a brief out as messages.

It keeps the conversation's order, and most of the client's own messages. The user's words change only where they were
withdrawn or edited. Where a reply is dropped, the messages on either side become one, so that roles still alternate.
Notes go in front of the newest message, which comes last.

A problem's words are all merged instead, into the one message that `merged.py` writes.
"""

from dataclasses import dataclass, field
from string import Template

from givens.core.chat.messages import (
    Message,
    attachments_of,
    moved,
    ran_by_provider,
    text_of,
    with_content,
    without_native,
    wrapped,
)
from givens.core.ledger.events import Addition, Decision, View
from givens.core.ledger.items import Item
from givens.core.prompt import merged, notes, rewording, sections
from givens.core.prompt.exchanges import Choice, Exchange, can_merge, envelope_of
from givens.core.prompt.phrases import Phrases, paragraphs, phrases_for, section
from givens.core.prompt.view import PromptInputs
from givens.core.text.matching import clip

_SHORT_RESULT = 300
_PROVIDERS_CALL = 1000
"""The most characters kept of the input, and of the output, of a call that the provider ran."""


@dataclass(slots=True)
class _Layout:
    inputs: PromptInputs
    choice: Choice
    phrases: Phrases
    written: list[tuple[int, Message]] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)
    """The user's words whose reply was dropped, on their way to the next message."""
    carried_out: bool = False
    has_notes: bool = False

    def take_carried(self) -> str:
        earlier = paragraphs(*self.carried)
        if earlier and self.carried_out:
            earlier = paragraphs(section(self.phrases.carried_out, earlier), self.phrases.then)
        self.carried, self.carried_out = [], False
        return earlier

    def write(self, node: int, *messages: Message) -> None:
        self.written += ((node, message) for message in messages)


def lay_out(
    inputs: PromptInputs, decision: Decision, exchanges: list[Exchange], choice: Choice
) -> tuple[View, Addition | None]:
    ledger = inputs.ledger
    layout = _Layout(inputs, choice, phrases_for(ledger))
    staying = [exchange for exchange in exchanges if exchange.turn not in choice.gone]
    joined = {exchange.turn for exchange in staying if choice.merged and exchange.goal == ledger.goal}
    in_order = [exchange for exchange in staying if exchange.turn not in joined]
    changed = rewording.changed_sentences(ledger)
    spoken = {exchange.turn for exchange in in_order if exchange.asked}
    remarks = notes.for_brief(inputs, decision, layout.phrases, exchanges, choice, spoken)
    layout.has_notes = bool(remarks.text)
    if 1 in spoken and (inherited := notes.before_the_first_turn(ledger)):
        layout.carried.append(sections.in_own_words(inherited, layout.phrases))
    for exchange, following in zip(staying, [*staying[1:], None], strict=True):
        if exchange.turn not in joined:
            joinable = following if following and following.turn not in joined else None
            _in_order(layout, exchange, joinable, changed.get(exchange.turn, []))
        elif following and (exchange.acted or (exchange.reply and exchange.reply.node not in choice.dropped)):
            _as_action(layout, exchange)

    addition = None
    if choice.merged:
        said = merged.items_of(ledger, joined)
        text = merged.text(ledger, said, remarks, layout.phrases, question_last=ledger.shape(inputs.shape) == "problem")
        newest = inputs.copies[inputs.head].said[-1]
        layout.write(inputs.head, envelope_of(newest) | {"role": "user", "content": sections.content(text, said)})
    elif remarks.text:
        before = paragraphs(layout.take_carried(), remarks.text, layout.phrases.present)
        addition = Addition(before, shows=remarks.shows, parts=remarks.parts)

    gone = tuple(node for exchange in exchanges if exchange.turn in choice.gone for node in exchange.nodes)
    nodes, messages = zip(*layout.written, strict=True) if layout.written else ((), ())
    # What the client has trimmed is not the brief's to drop, should the client send it again.
    merged_goal = ledger.goal if choice.merged else None
    unseen = (node for node, step in ledger.path.items() if node not in inputs.copies and step.goal != merged_goal)
    kept = (*unseen, *layout.kept)
    view = View(inputs.head, messages, _shown(layout, staying, remarks.shows), nodes, kept, gone)
    return view, addition


def _shown(layout: _Layout, staying: list[Exchange], noted: tuple[str, ...]) -> tuple[str, ...]:
    ledger, turns = layout.inputs.ledger, {exchange.turn for exchange in staying}
    present = {*layout.kept, *(node for node, _ in layout.written)} - layout.choice.dropped
    incomplete = {said.goal for said in ledger.path.values() if said.turn not in turns} - {ledger.goal}
    return (
        *(goal for goal in ledger.goals if goal not in incomplete),
        *(item.id for item in ledger.items.values() if item.kind == "material" and item.source.turn in turns),
        *(reply.id for reply in ledger.replies() if reply.node in present),
        *noted,
    )


def _in_order(layout: _Layout, exchange: Exchange, following: Exchange | None, changed: list[Item]) -> None:
    inputs, phrases, opening = layout.inputs, layout.phrases, exchange.nodes[0]
    last = exchange.nodes[-1]
    is_recap = _is_recap(layout, exchange)
    is_dropped = is_recap or last in layout.choice.dropped
    if exchange.asked:
        shape = inputs.ledger.shape(inputs.shape, exchange.goal)
        # The newest message stays word for word.
        changed = changed if changed and opening != inputs.head else []
        in_place = shape == "draft" or (shape == "problem" and not (changed and _is_answered_wrongly(layout, exchange)))
        asked = rewording.reworded(inputs, exchange.asked, changed, phrases, in_place=in_place)
        if is_dropped and last not in layout.choice.pieces and not exchange.acted and _can_join(exchange, following):
            layout.carried.append("" if is_recap else rewording.own_text(inputs, asked[0]))
            # A problem's words run on as one request, but not into the next goal's.
            goes_on = following is not None and following.goal == exchange.goal
            layout.carried_out |= not (goes_on and (shape == "problem" or (exchange.reply and exchange.reply.void)))
            return
        _ask(layout, opening, exchange.asked, asked)
    for node in exchange.nodes[bool(exchange.asked) :]:
        _step(layout, node, omitted=node == last and is_dropped)


def _is_answered_wrongly(layout: _Layout, exchange: Exchange) -> bool:
    """Whether a stale reply stays after it, which would pass for the answer to its corrected words."""
    later = (reply for reply in layout.inputs.ledger.attempts(exchange.goal) if reply.node > exchange.nodes[0])
    return any(reply.stale and reply.node not in layout.choice.dropped for reply in later)


def _is_recap(layout: _Layout, exchange: Exchange) -> bool:
    """It lists what held at the time."""
    path = layout.inputs.ledger.path
    return path[exchange.nodes[-1]].by_proxy and rewording.is_only_command(exchange.asked, "ledger")


def _can_join(exchange: Exchange, following: Exchange | None) -> bool:
    if not following or not following.asked or len(exchange.asked) != 1 or attachments_of(exchange.asked[0]):
        return False
    return can_merge(exchange.asked[0], following.asked[0])


def _ask(layout: _Layout, node: int, original: tuple[Message, ...], asked: list[Message]) -> None:
    inputs, had_carried = layout.inputs, bool(layout.carried)
    # Only the newest words are the present request, so any others go in front of the notes.
    earlier = "" if node == inputs.head and layout.has_notes else layout.take_carried()
    if not had_carried and asked == list(original):
        layout.kept.append(node)
        return
    # The view puts context back from each request, for as long as the client sends it.
    asked = [rewording.stripped(inputs, message, layout.phrases) for message in asked]
    layout.write(node, *map(moved, (wrapped(asked[0], earlier, "") if earlier else asked[0], *asked[1:])))


def _as_action(layout: _Layout, exchange: Exchange) -> None:
    """Of a turn whose words are merged, what happened stays."""
    if exchange.asked:
        text = Template(layout.phrases.acted).substitute(turn=exchange.turn)
        layout.write(exchange.nodes[0], envelope_of(exchange.asked[-1]) | {"content": text})
    for node in exchange.nodes[bool(exchange.asked) :]:
        _step(layout, node, omitted=node in layout.choice.dropped)


def _step(layout: _Layout, node: int, *, omitted: bool) -> None:
    said, phrases = layout.inputs.copies[node].said, layout.phrases
    # A provider's own calls cannot be sent back without the reasoning around them, so they are told in text.
    stored = layout.inputs.ledger.path[node]
    ran = paragraphs(*_providers_calls(stored.messages)) if stored.acted else ""
    if omitted:
        left = layout.choice.pieces.get(node, phrases.omitted)
        layout.write(node, {"role": "assistant", "content": paragraphs(ran, left)})
    elif ran:
        first, *rest = map(without_native, said)
        layout.write(node, first | {"content": paragraphs(ran, text_of(first))}, *rest)
    elif node in layout.choice.shortened and any(len(text_of(message)) > 2 * _SHORT_RESULT for message in said):
        layout.write(node, *(_shortened(message, phrases) for message in said))
    else:
        layout.kept.append(node)


def _shortened(message: Message, phrases: Phrases) -> Message:
    text = text_of(message)
    if len(text) <= 2 * _SHORT_RESULT:
        return moved(message)
    return moved(with_content(message, f"{clip(text, _SHORT_RESULT)} {phrases.shortened}"))


def _providers_calls(reply: tuple[Message, ...]) -> list[str]:
    lines = []
    for call in (call for message in reply for call in ran_by_provider(message)):
        given, output = (clip(call[part], _PROVIDERS_CALL) for part in ("input", "output"))
        lines.append(f"[{call['name']}({given}) → {output}]" if output else f"[{call['name']}({given})]")
    return lines

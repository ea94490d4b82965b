"""The brief: what a restart makes of the conversation. This module chooses, and `brief_layout.py` writes it out.

A reply is dropped only on evidence that nothing needs it:

    problem    it is an attempt, and the user's own words are the whole task
    draft      a later reply is a new version of it
    dialogue   never

Whatever the shape, a reply goes with an assumption that it rests on.

But it stays if the user pointed at it or if it reports an action, and tool calls always stay. Only
a full window takes more: first earlier goals, then the bulk of old tool results, then the oldest replies. The user's
words under the current goal are never cut.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from givens.core.chat.history import History, Step, context_of
from givens.core.chat.messages import Message, calls_of, tokens_in
from givens.core.ledger import fold
from givens.core.ledger.events import Decision, Entry, Heard
from givens.core.ledger.items import Shape, Work
from givens.core.ledger.state import Ledger
from givens.core.prompt.additions import referred_to
from givens.core.prompt.brief_layout import lay_out
from givens.core.prompt.exchanges import Choice, Exchange, can_merge, exchanges_of
from givens.core.prompt.versions import supersedes
from givens.core.prompt.view import Prompt, PromptInputs, assemble

_FOUND_FAULT = ("requested", "edit", "conflict", "gate_opened", "new_condition")
_ALWAYS_KEPT = 2
"""The latest replies of a draft."""
_VERSIONS_COMPARED = 4
_FILL = 0.75
"""Of the window, once it is full. With no room left over, every turn would restart and miss the provider's cache."""


def for_restart(inputs: PromptInputs, decision: Decision) -> Prompt:
    exchanges = exchanges_of(inputs)
    choice = _choose(inputs, decision, exchanges)

    def render() -> Prompt:
        view, addition = lay_out(inputs, decision, exchanges, choice)
        return Prompt(assemble(inputs, view, addition), view, addition)

    prompt = render()
    if inputs.room is None or (size := tokens_in(prompt.messages or ())) <= inputs.room:
        return prompt
    savings, target = list(_savings(inputs, exchanges, choice))[::-1], int(inputs.room * _FILL)
    while size > target and savings:
        while size > target and savings:
            saved, take = savings.pop()
            take()
            size -= saved
        prompt = render()
        size = tokens_in(prompt.messages or ())
    return replace(prompt, fits=size <= inputs.room)


def preview(ledger: Ledger, room: int | None, shape: Shape | None, *, unanswered: bool = False) -> list[Message]:
    """What a restart would send now, if the next request added nothing.

    `unanswered` leaves out the last answer, which a model that is asked again would only copy.
    """
    ledger = ledger.copy()
    if unanswered and ledger.shape(shape) != "problem" and _ends_in_a_plain_answer(ledger):
        ledger.path.popitem()
    while ledger.path and any(map(calls_of, next(reversed(ledger.path.values())).messages)):
        ledger.path.popitem()
    last = next(reversed(ledger.path.values()), None)
    if last is None or last.is_reply or last.tool_loop:
        node = max([0, *ledger.path]) + 1
        fold.apply(ledger, Entry(node, node, Heard(None, "", ({"role": "user", "content": ""},))))
    copies = {node: Step(said.is_reply, said.messages, "", "") for node, said in ledger.path.items()}
    inputs = PromptInputs(ledger, History((), tuple(copies.values()), ()), copies, room=room, shape=shape)
    asked = Decision("restart", "requested" if "requested" in ledger.progress.pending else "edit")
    return for_restart(inputs, asked).messages or []


def _ends_in_a_plain_answer(ledger: Ledger) -> bool:
    """One that the model gave, and with no tool."""
    reply = ledger.last_reply()
    return reply is not None and ledger.nodes_since(ledger.turn.number) == [ledger.turn.node, reply.node]


def _choose(inputs: PromptInputs, decision: Decision, exchanges: list[Exchange]) -> Choice:
    ledger, wanted = inputs.ledger, set(referred_to(inputs.ledger))
    dropped: set[int] = set()
    by_goal: dict[str, list[Work]] = {}
    for exchange in exchanges:
        if exchange.reply:
            by_goal.setdefault(exchange.reply.goal, []).append(exchange.reply)
    for goal, replies in by_goal.items():
        shape = ledger.shape(inputs.shape, goal)
        if shape == "problem":
            spare = _attempts(ledger, replies, all_of_them=goal == ledger.goal and decision.reason in _FOUND_FAULT)
        else:
            spare = _old_versions(replies) if shape == "draft" else []
        spare += [reply for reply in replies if reply.void]
        dropped |= {r.node for r in spare if not (r.pointed_at or r.id in wanted or r.kind == "report")}
    # What was worked out from a tool's result stays for as long as it holds.
    dropped -= {e.reply.node for e in exchanges if e.acted and e.reply and not e.reply.stale}

    dropped -= {node for exchange in exchanges if exchange.unread for node in exchange.nodes}
    own = [exchange for exchange in exchanges if exchange.goal == ledger.goal]
    answered = [exchange for exchange in own if exchange.reply and not exchange.acted]
    all_dropped = all(e.reply and (e.reply.node in dropped or e.reply.kind == "report") for e in answered)
    merges = all_dropped and (ledger.shape(inputs.shape) == "problem" or not _has_work(own))
    if merges and _one_speaker(own) and not _must_stay_in_order(ledger, own):
        return Choice(True, dropped)
    return Choice(False, dropped, _pieces_in_use(ledger) if ledger.shape(inputs.shape) == "problem" else {})


def _pieces_in_use(ledger: Ledger) -> dict[int, str]:
    """The words of each reply that give a fragment its meaning. Only a merged brief writes them beside it."""
    fragments = {item.id: (item.seq, item.about) for item in ledger.stated(ledger.goal) if item.about}
    if not fragments:
        return {}
    replies, pieces = ledger.replies(), defaultdict[int, list[str]](list)
    for item in ledger.items.values():
        if item.met_by in fragments and item.source.role == "assistant":
            for reply in (reply for reply in replies if reply.id in item.depends_on):
                pieces[reply.node].append(item.source.quote)
    for seq, about in fragments.values():
        if quoted := next((reply for reply in reversed(replies) if reply.node < seq and reply.has_quote(about)), None):
            pieces[quoted.node].append(about)
    return {node: "\n".join(dict.fromkeys(quotes)) for node, quotes in pieces.items()}


def _must_stay_in_order(ledger: Ledger, exchanges: list[Exchange]) -> bool:
    """Merging would lose a reply that is not text, or the question about a held call."""
    held = (item for item in ledger.items.values() if item.source.role == "proxy" and item.goal == ledger.goal)
    return any(exchange.unread for exchange in exchanges) or any(held)


def _has_work(exchanges: list[Exchange]) -> bool:
    return any((e.reply and not e.reply.void) or e.acted or len(e.asked) > 1 for e in exchanges)


def _attempts(ledger: Ledger, replies: list[Work], *, all_of_them: bool) -> list[Work]:
    """A restart on a count has found nothing wrong, so the conversation goes on from the last reply that holds."""
    if all_of_them:
        return [reply for reply in replies if reply.stale or not ledger.unread]
    return [reply for reply in replies if reply.stale or reply not in replies[-_ALWAYS_KEPT:]]


def _old_versions(replies: list[Work]) -> list[Work]:
    return [
        reply
        for at, reply in enumerate(replies[:-_ALWAYS_KEPT], 1)
        if any(supersedes(later.text, reply.text) for later in replies[at : at + _VERSIONS_COMPARED])
    ]


def _one_speaker(exchanges: list[Exchange]) -> bool:
    asked = [message for exchange in exchanges for message in exchange.asked]
    return all(map(can_merge, asked, asked[1:]))


def _savings(
    inputs: PromptInputs, exchanges: list[Exchange], choice: Choice
) -> Iterator[tuple[int, Callable[[], None]]]:
    """Each way to save tokens, with how many, from the least harmful on."""
    ledger, wanted = inputs.ledger, set(referred_to(inputs.ledger))
    needed = {ledger.goal, ledger.goals[ledger.goal].series, *wanted}
    material = {ledger.items[id_].source.turn for id_ in wanted if id_ in ledger.items}
    # What the user asked for along a series holds for its later pieces.
    pieces = {goal.id for goal in ledger.goals.values() if goal.series and goal.series in needed}
    material |= {item.source.turn for item in ledger.items.values() if item.goal in pieces and item.kind == "condition"}

    def size(*nodes: int) -> int:
        return sum(tokens_in(inputs.copies[node].messages) for node in nodes if node not in choice.dropped)

    for at, exchange in enumerate(exchanges):
        # An app puts its rules in front of the user's first words.
        has_rules = at == 0 and (
            len(exchange.asked) > 1 or context_of([inputs.copies[exchange.nodes[0]]], inputs.delimiters)
        )
        is_needed = (
            exchange.goal in needed or exchange.turn in material or (exchange.reply and exchange.reply.id in wanted)
        )
        # Without the reply that follows a client's summary, roles would not alternate.
        follows_a_summary = inputs.summarised and not exchange.asked
        if not (has_rules or is_needed or exchange.acted or follows_a_summary):
            yield size(*exchange.nodes), partial(choice.gone.add, exchange.turn)
    for exchange in exchanges:
        for node in exchange.nodes[1:]:
            if not ledger.path[node].is_reply:
                yield size(node), partial(choice.shortened.add, node)
    for exchange in exchanges[:-2]:
        if (reply := exchange.reply) and reply.id not in wanted and reply.kind != "report":
            yield size(reply.node), partial(choice.dropped.add, reply.node)

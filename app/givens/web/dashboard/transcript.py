"""A conversation, with each item's words marked and each draft tied to the items behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from givens.core.chat.messages import Message, is_system, text_of
from givens.core.ledger.ids import reply_id
from givens.core.ledger.items import Draft, Item
from givens.core.ledger.staleness import depends
from givens.core.ledger.state import Ledger
from givens.service.records import TurnRecord

TURNS_SHOWN = 40


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    items: list[str]
    withdrawn: bool


@dataclass(frozen=True, slots=True)
class Bubble:
    message: Message
    spans: list[Span]
    draft: Draft | None
    rests_on: list[str]


@dataclass(frozen=True, slots=True)
class Step:
    turn: int
    opens_turn: bool
    bubbles: list[Bubble]
    decision: TurnRecord | None


def transcript(
    branch: Ledger, ledger: Ledger, records: Mapping[int, Sequence[TurnRecord]], turn: int | None
) -> list[Step]:
    """The part of `branch` around `turn`, marked with `ledger`, which may be an earlier one."""
    last = branch.turn.number if turn is None else min(branch.turn.number, turn + TURNS_SHOWN // 2)
    shown = {node: said for node, said in branch.path.items() if last - TURNS_SHOWN < said.turn <= max(last, 0)}
    bases = _bases(ledger, [draft for draft in ledger.drafts.values() if draft.node in shown])
    steps: list[Step] = []
    for node, said in shown.items():
        draft = ledger.drafts.get(reply_id(node))
        quoted = [item for item in ledger.items.values() if item.source.turn == said.turn]
        bubbles = [
            Bubble(message, list(_spans(message, quoted)), draft, sorted(bases.get(node, ())))
            for message in said.messages
            if not is_system(message)
        ]
        decision = records[node][-1] if node in records else None
        steps.append(Step(said.turn, not steps or steps[-1].turn != said.turn, bubbles, decision))
    return steps


def _bases(ledger: Ledger, drafts: Sequence[Draft]) -> dict[int, set[str]]:
    """For each reply, the items that it or one of its results depends on, directly or through another of `drafts`."""
    behind: dict[str, set[str]] = {}
    by_node: dict[int, set[str]] = {}
    work = [draft for draft in drafts if draft.kind in ("attempt", "result")]
    for draft in work:
        direct = {item.id for item in ledger.items.values() if depends(draft, item)}
        behind[draft.id] = direct.union(*(behind.get(other.id, ()) for other in work if depends(draft, other)))
        by_node.setdefault(draft.node, set()).update(behind[draft.id])
    return by_node


def _spans(message: Message, items: Sequence[Item]) -> Iterator[Span]:
    text, role = text_of(message), message["role"]
    found: list[tuple[int, int, str]] = []
    struck: list[tuple[int, int]] = []
    for item in items:
        quote = item.source.quote
        by_user = item.source.role == "user"
        if role != ("user" if by_user else "assistant") or item.source.role == "rest":
            continue
        start = text.find(quote) if quote else -1
        if start < 0 and not by_user:
            # A question is in the gate's reply, and was quoted from nowhere.
            quote, start = item.text, text.find(item.text)
        if start < 0:
            continue
        found.append((start, start + len(quote), item.id))
        if item.status == "withdrawn" and item.kind != "question" and (at := quote.find(item.removed or quote)) >= 0:
            struck.append((start + at, start + at + len(item.removed or quote)))
    edges = [*struck, *((first, last) for first, last, _ in found)]
    cuts = sorted({0, len(text), *chain.from_iterable(edges)})
    for start, end in pairwise(cuts):
        ids = [id_ for first, last, id_ in found if first <= start < last]
        yield Span(text[start:end], ids, any(first <= start < last for first, last in struck))

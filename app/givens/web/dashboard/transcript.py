"""A conversation, with each item's words marked and each reply tied to the items behind it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from givens.core.chat.messages import Message, is_system, text_of
from givens.core.ledger.items import Item, Work, reply_id
from givens.core.ledger.staleness import depends
from givens.core.ledger.state import Ledger
from givens.service.records import TurnRecord

NODES_SHOWN = 80
_CHARACTERS_SHOWN = 20_000


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    items: list[str]
    withdrawn: bool


@dataclass(frozen=True, slots=True)
class Bubble:
    message: Message
    spans: list[Span]
    left_out: int
    """The characters of a long message that are not in `spans`."""
    work: Work | None
    rests_on: list[str]


@dataclass(frozen=True, slots=True)
class Step:
    turn: int
    opens_turn: bool
    bubbles: list[Bubble]
    decision: TurnRecord | None
    replied: TurnRecord | None
    """Of the request that this step is the reply to."""


@dataclass(frozen=True, slots=True)
class Window:
    """One page of a conversation. It counts nodes, since a single turn can run hundreds of tools."""

    nodes: list[int]
    earlier: dict[str, int]
    """By the name of a link, the last node of the page that it leads to."""
    later: dict[str, int | None]
    """The same. None stands for the end, wherever that is by then."""


def window(branch: Ledger, turn: int | None, until: int | None) -> Window:
    """The page that ends at the node `until`, or has the start of `turn` in its middle, or else the last."""
    nodes = list(branch.path)
    end = len(nodes)
    if until is not None:
        end = bisect_right(nodes, until)
    elif turn is not None:
        end = bisect_left(nodes, turn, key=lambda node: branch.path[node].turn) + NODES_SHOWN // 2 + 2
    end = min(max(end, NODES_SHOWN), len(nodes))
    start, following = max(end - NODES_SHOWN, 0), end + NODES_SHOWN
    earlier = {"First": nodes[0], "Earlier": nodes[start - 1]} if start else {}
    later = {"Later": nodes[following - 1] if following < len(nodes) else None, "Latest": None}
    return Window(nodes[start:end], earlier, later if end < len(nodes) else {})


def transcript(
    branch: Ledger, ledger: Ledger, records: Mapping[int, Sequence[TurnRecord]], nodes: Sequence[int]
) -> list[Step]:
    """Some `nodes` of `branch`, marked with `ledger`, which may be an earlier one."""
    shown = {node: branch.path[node] for node in nodes}
    bases = _bases(ledger, [work for work in ledger.works.values() if work.node in shown])
    replies = {record.seq: record for attempts in records.values() for record in attempts}
    quoted: defaultdict[int, list[Item]] = defaultdict(list)
    for item in ledger.items.values():
        quoted[item.source.turn].append(item)
    steps: list[Step] = []
    for node, said in shown.items():
        work, rests_on = ledger.works.get(reply_id(node)), sorted(bases.get(node, ()))
        bubbles = [
            Bubble(message, list(_spans(message, quoted[said.turn])), _left_out(message), work, rests_on)
            for message in said.messages
            if not is_system(message)
        ]
        decision = records[node][-1] if node in records else None
        opens_turn = not steps or steps[-1].turn != said.turn
        steps.append(Step(said.turn, opens_turn, bubbles, decision, replies.get(node)))
    return steps


def _left_out(message: Message) -> int:
    return max(len(text_of(message)) - _CHARACTERS_SHOWN, 0)


def _bases(ledger: Ledger, works: Sequence[Work]) -> dict[int, set[str]]:
    """For each reply, the items that it or one of its results depends on, directly or through another of `works`."""
    behind: dict[str, set[str]] = {}
    by_node: dict[int, set[str]] = {}
    derived = [work for work in works if work.kind in ("attempt", "result")]
    for work in derived:
        direct = {item.id for item in ledger.items.values() if depends(work, item)}
        behind[work.id] = direct.union(*(behind.get(other.id, ()) for other in derived if depends(work, other)))
        by_node.setdefault(work.node, set()).update(behind[work.id])
    return by_node


def _spans(message: Message, items: Sequence[Item]) -> Iterator[Span]:
    text, role = text_of(message)[:_CHARACTERS_SHOWN], message["role"]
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

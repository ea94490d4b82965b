"""Find where a request's history stands in a session's tree.

The last reply that matches a stored one is the place to go on from. Earlier steps may be missing or summarised, but if
the user's text before a matching reply was changed, the history is a new branch from there.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from givens.core.chat.history import Step, digest
from givens.core.ledger.session import Node


@dataclass(frozen=True, slots=True)
class Position:
    node: int | None = None
    """The last node that the request shares with the session."""
    known: int = 0
    """How many of the request's steps lead up to it."""
    matched: dict[int, Step] = field(default_factory=dict)
    """The client's own copy of each node on the way."""
    whole: bool = True
    """No earlier node is missing from the request."""
    foreign: tuple[Step, ...] = ()
    """Steps that stand in for missing nodes, such as a summary."""


def locate(steps: Sequence[Step], nodes: dict[int, Node]) -> Position:
    by_digest: defaultdict[str, list[int]] = defaultdict(list)
    for number, node in nodes.items():
        for value in node.digests:
            by_digest[value].append(number)
    steps = [
        replace(step, digest=step.former_digest)
        if step.former_digest
        and step.former_digest in by_digest
        and step.digest not in by_digest
        and at < len(steps) - 1
        else step
        for at, step in enumerate(steps)
    ]

    position, at = Position(), len(steps) - 1
    while at >= 0:
        if not steps[at].is_reply:
            at -= 1
            continue
        best, changed_at = _best_match(steps, at, by_digest.get(steps[at].digest, []), nodes)
        if best:
            position = best
            break
        at = changed_at - 1

    # A repeated request ends in a node that is there already.
    if position.known < len(steps):
        step = steps[position.known]
        for number in by_digest.get(step.digest, []):
            if nodes[number].parent == position.node:
                matched = {**position.matched, number: step}
                return Position(number, position.known + 1, matched, position.whole, position.foreign)
    return position


def _best_match(
    steps: Sequence[Step], at: int, candidates: list[int], nodes: dict[int, Node]
) -> tuple[Position | None, int]:
    """The best place for the reply `steps[at]`. If there is none, the step from which the history differs."""
    best: Position | None = None
    changed_at, edited_match = at, 0
    gap: tuple[int, int | None] = (-1, None)
    for candidate in reversed(candidates):
        matched, index, ancestor = _walk_back(steps, at, candidate, nodes)
        if index < 0 and ancestor is None:
            return Position(candidate, at + 1, matched), at
        if index >= 0 and _was_changed(steps, index, ancestor, nodes, own_input=index == at - 1):
            # Many replies may read alike, and then a mismatch says nothing about the steps before it.
            changed_at = index if len(candidates) == 1 else at
            edited_match = max(edited_match, len(matched))
        elif best is None or len(matched) > len(best.matched):
            best, gap = Position(candidate, at + 1, matched, whole=False), (index, ancestor)
    if best is None:
        return None, changed_at
    kept, foreign = _before_the_gap(steps[: gap[0] + 1], gap[1], nodes)
    # Where unknown text could as well be an edit as a summary, it is taken for the user's own.
    if edited_match >= len(best.matched) and any(not step.is_reply for step in foreign):
        return None, at
    return replace(best, matched=best.matched | kept, foreign=foreign), changed_at


def _walk_back(
    steps: Sequence[Step], index: int, node: int | None, nodes: dict[int, Node]
) -> tuple[dict[int, Step], int, int | None]:
    matched = {}
    while index >= 0 and node is not None and steps[index].digest in nodes[node].digests:
        matched[node] = steps[index]
        index, node = index - 1, nodes[node].parent
    return matched, index, node


def _was_changed(
    steps: Sequence[Step], index: int, ancestor: int | None, nodes: dict[int, Node], *, own_input: bool
) -> bool:
    """Whether `steps[index]`, which differs from `ancestor`, is new text in its place and not a stand-in."""
    if ancestor is None:
        return any(not step.is_reply for step in steps[: index + 1])
    step, parent = steps[index], nodes[ancestor].parent
    if step.is_reply:
        return False
    if parent is None:
        return True
    if index > 0 and steps[index - 1].digest in nodes[parent].digests:
        return True
    return own_input and index > 0 and step.last_digest not in nodes[ancestor].digests


def _before_the_gap(
    steps: Sequence[Step], node: int | None, nodes: dict[int, Node]
) -> tuple[dict[int, Step], tuple[Step, ...]]:
    """Which of `node` and its ancestors the client still sends, and the steps that stand in for the others."""
    earlier: defaultdict[str, list[int]] = defaultdict(list)
    while node is not None:
        for value in nodes[node].digests:
            earlier[value].append(node)
        node = nodes[node].parent
    kept, foreign = {}, []
    for step in steps:
        if earlier[step.digest]:
            kept[earlier[step.digest].pop()] = step
        elif earlier[step.last_digest]:
            # A summary, put in front of a turn that is known.
            kept[earlier[step.last_digest].pop()] = replace(step, messages=step.said[-1:])
            foreign.append(replace(step, messages=step.said[:-1]))
        else:
            foreign.append(step)
    return kept, tuple(foreign)


def history_key(digests: Sequence[str]) -> str:
    """A hash of a whole history. With no id, a session is found by one of these."""
    return digest("history", "".join(digests))


def exchange_key(asked: str, replied: str) -> str:
    """A hash of one exchange alone, for clients that send no id and trim their history too."""
    return digest("exchange", asked, replied)

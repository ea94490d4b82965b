"""Find where a request's history stands in a session's tree.

The last reply that matches a stored one is the place to go on from. Earlier steps may be missing or summarised, but if
the user's text before a matching reply was changed, the history is a new branch from there.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from givens.core.chat.history import Step, digest
from givens.core.ledger.session import Node

_SPARE_COMPARISONS = 20_000
"""Where many exchanges read alike, every reply fits in every place. The search then ends at the shared opening."""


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
    position = _at_newest_reply(steps, nodes)
    if position is None:
        search = _Search(steps, nodes)
        steps, position = search.steps, search.run()
    if position.known == len(steps):
        return position
    # A repeated request ends in a node that is there already.
    step = steps[position.known]
    later = list(takewhile(lambda number: number != position.node, reversed(nodes)))
    for number in reversed(later):
        if nodes[number].parent == position.node and step.digest in nodes[number].digests:
            return replace(position, node=number, known=position.known + 1, matched=position.matched | {number: step})
    return position


def _at_newest_reply(steps: Sequence[Step], nodes: dict[int, Node]) -> Position | None:
    """The usual case, which needs no index: the request is all of one branch, and a new message."""
    at = next((at for at in reversed(range(len(steps))) if steps[at].is_reply), None)
    if at is None:
        return Position()
    newest = next((number for number in reversed(nodes) if steps[at].digest in nodes[number].digests), None)
    matched, index, ancestor = _walk_back(steps, at, newest, nodes)
    return Position(newest, at + 1, matched) if index < 0 and ancestor is None else None


class _Search:
    """Backwards from the last reply, within a number of comparisons that grows in step with the history."""

    def __init__(self, steps: Sequence[Step], nodes: dict[int, Node]) -> None:
        self._nodes = nodes
        self._comparisons = _SPARE_COMPARISONS + 4 * len(steps)
        self._by_digest: defaultdict[str, list[int]] = defaultdict(list)
        self._depths: dict[int | None, int] = {None: -1}
        for number, node in nodes.items():
            self._depths[number] = self._depths[node.parent] + 1
            for value in node.digests:
                self._by_digest[value].append(number)
        self.steps = steps

    def run(self) -> Position:
        steps, opening = self.steps, self._shared_opening()
        at = len(steps) - 1
        while at >= opening.known and self._comparisons > 0:
            if steps[at].is_reply:
                best, at = self._best_match(at)
                if best:
                    return best
            at -= 1
        return opening

    def _shared_opening(self) -> Position:
        """The last reply up to which the history is a branch from its very start."""
        fitting: set[int | None] = {None}
        last: tuple[int, int | None] = (-1, None)
        for number, node in self._nodes.items():
            at = self._depths[number]
            if node.parent in fitting and at < len(self.steps) and self.steps[at].digest in node.digests:
                fitting.add(number)
                if self.steps[at].is_reply and at >= last[0]:
                    last = (at, number)
        return Position(last[1], last[0] + 1, _walk_back(self.steps, *last, self._nodes)[0])

    def _candidates(self, at: int) -> list[int]:
        """The newest first. Among many, those as deep as the reply come next, since an edit leaves it there."""
        newest_first = self._by_digest.get(self.steps[at].digest, [])[::-1]
        self._comparisons -= len(newest_first)
        if len(newest_first) * at > self._comparisons:
            newest_first[1:] = sorted(newest_first[1:], key=lambda number: self._depths[number] != at)
        return newest_first

    def _best_match(self, at: int) -> tuple[Position | None, int]:
        """The best place for the reply `steps[at]`. If there is none, the step from which the history differs."""
        steps, nodes, candidates = self.steps, self._nodes, self._candidates(at)
        best: Position | None = None
        changed_at, edited_match = at, 0
        gap: tuple[int, int | None] = (-1, None)
        for tried, candidate in enumerate(candidates):
            if tried > 1 and self._comparisons <= 0:
                break
            matched, index, ancestor = _walk_back(steps, at, candidate, nodes)
            self._comparisons -= len(matched)
            if index >= 0 and _was_changed(steps, index, ancestor, nodes, own_input=index == at - 1):
                # Many replies may read alike, and then a mismatch says nothing about the steps before it.
                changed_at = index if len(candidates) == 1 else at
                edited_match = max(edited_match, len(matched))
            elif best is None or len(matched) > len(best.matched):
                best, gap = Position(candidate, at + 1, matched, whole=False), (index, ancestor)
        if best is None:
            return None, changed_at
        self._comparisons -= len(nodes) if gap[0] >= 0 else 0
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
    if not steps:
        return {}, ()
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

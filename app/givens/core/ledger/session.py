"""A session: the tree of its turns, and the ledger of the branch that was used last."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

from givens.core.ledger import fold
from givens.core.ledger.events import Edit, Entry, Event, Failed, Heard, Replied, Returned
from givens.core.ledger.items import Work, reply_id
from givens.core.ledger.state import Ledger


@dataclass(frozen=True, slots=True)
class Node:
    parent: int | None
    digests: tuple[str, ...]
    counted: tuple[str, ...] = ()
    """What its requests have added to the statistics. A repeated request adds nothing twice."""


@dataclass(slots=True)
class Session:
    version: int = 0
    nodes: dict[int, Node] = field(default_factory=dict)
    head: int | None = None
    ledger: Ledger = field(default_factory=Ledger)
    edited: bool = False
    unsaved: list[Entry] = field(default_factory=list)

    def copy(self) -> "Session":
        return replace(self, nodes=dict(self.nodes), ledger=self.ledger.copy(), unsaved=list(self.unsaved))

    @property
    def next_seq(self) -> int:
        return self.version + 1

    @property
    def saved(self) -> int:
        """The version before the unsaved entries."""
        return self.unsaved[0].seq - 1 if self.unsaved else self.version

    @property
    def head_reply(self) -> Work | None:
        return None if self.head is None else self.ledger.works.get(reply_id(self.head))

    def mark_saved(self) -> None:
        self.unsaved = []

    def record(self, event: Event) -> int:
        """Add an event at the head, or, if it is a person's edit, to the whole session. Returns its `seq`."""
        seq = self.next_seq
        node = seq if isinstance(event, Heard | Replied) else None if isinstance(event, Edit) else self.head
        entry = Entry(seq, node, event)
        if not self.advance(entry):
            raise ValueError("An event can only be recorded at the head: call move_to first.")
        self.unsaved.append(entry)
        return seq

    def advance(self, entry: Entry) -> bool:
        """Take in the log's next entry. False if it moves the head elsewhere, which takes a `replay`."""
        event = entry.event
        if isinstance(event, Returned) or (isinstance(event, Heard | Replied) and event.parent != self.head):
            return False
        self._index(entry)
        if not (isinstance(event, Replied) and event.aside):
            fold.apply(self.ledger, entry)
        return True

    def move_to(self, node: int | None, log: Sequence[Entry]) -> None:
        """Make `node` the head. `log` is every saved entry."""
        entry = Entry(self.next_seq, None, Returned(node))
        self._index(entry)
        self.unsaved.append(entry)
        self.ledger = ledger_at(node, self.nodes, [*log, *self.unsaved])

    def _index(self, entry: Entry) -> None:
        self.version = entry.seq
        match event := entry.event:
            case Heard():
                self.nodes[entry.seq] = Node(event.parent, (event.digest,))
                self.head = entry.seq
            case Replied():
                self.nodes[entry.seq] = Node(event.parent, event.digests)
                self.head = self.head if event.aside else entry.seq
                self._count(event)
            case Failed():
                self._count(event)
            case Returned():
                self.head = event.to
            case _:
                self.edited = self.edited or isinstance(event, Edit)

    def _count(self, event: Replied | Failed) -> None:
        if event.parent is not None and (new := self.uncounted(event)):
            node = self.nodes[event.parent]
            self.nodes[event.parent] = replace(node, counted=(*node.counted, *new))

    def uncounted(self, event: Replied | Failed) -> tuple[str, ...]:
        """What `event` is the first to bring about for its request: `turn`, `degraded`, an action, `reminder`."""
        if event.parent is None or (isinstance(event, Replied) and event.decision is None):
            return ()
        marks = ["turn", "degraded"] if event.degraded else ["turn"]
        if isinstance(event, Replied) and event.decision and event.complete:
            steps = (event.decision.action, *["reminder"] * (event.decision.reason == "reminder"))
            marks += (f"shadow {step}" if event.shadow else step for step in steps)
        return tuple(mark for mark in marks if mark not in self.nodes[event.parent].counted)


def fork(log: Sequence[Entry], node: int) -> list[Entry]:
    """The log of a new session that holds only the branch up to `node`."""
    entries = branch(node, replay(log).nodes, log)
    kept = [
        replace(entry, event=replace(entry.event, aside=False)) if isinstance(entry.event, Replied) else entry
        for entry in entries
        if entry.node is not None and not isinstance(entry.event, Failed)
    ]
    # The entries keep their numbers, so there are gaps. But a log starts at 1.
    return kept if kept[0].seq == 1 else [Entry(1, None, Returned(None)), *kept]


def replay(log: Sequence[Entry]) -> Session:
    session = Session()
    for entry in log:
        session._index(entry)
    session.ledger = ledger_at(session.head, session.nodes, log)
    return session


def ledger_at(node: int | None, nodes: dict[int, Node], log: Sequence[Entry]) -> Ledger:
    ledger = Ledger()
    for entry in branch(node, nodes, log):
        fold.apply(ledger, entry)
    return ledger


def branch(node: int | None, nodes: dict[int, Node], log: Sequence[Entry]) -> list[Entry]:
    """The entries that count at `node`.

    What was added to a node after the branch had left it, such as the reading of a repeated request, does not: the
    branch's later events were worked out without it.
    """
    left_at: dict[int | None, float] = {None: inf}
    child = inf
    while node is not None:
        left_at[node], child, node = child, node, nodes[node].parent
    return [entry for entry in log if entry.seq < left_at.get(entry.node, 0) and not isinstance(entry.event, Returned)]

"""Copy one branch of a session into a log of its own, so that two clients that shared it can go separate ways."""

from collections.abc import Sequence

from givens.core.chat.history import read_history
from givens.core.chat.messages import Message
from givens.core.ledger.events import Edit, Entry
from givens.core.ledger.locate import locate
from givens.core.ledger.session import Session, fork, replay


def copy_of(log: Sequence[Entry], messages: Sequence[Message]) -> Session:
    """The branch that `messages` lead to, or with none the latest, and the session's edits. All of it is unsaved."""
    whole = replay(log)
    # The last reply is the one to go on from, which `read_history` would take for a prefill.
    steps = read_history([*messages, {"role": "user", "content": ""}]).steps
    node = locate(steps, whole.nodes).node if messages else whole.head
    if node is None:
        return Session()
    edits = [entry for entry in log if isinstance(entry.event, Edit)]
    by_seq = {entry.seq: entry for entry in (*fork(log, node), *edits)}
    entries = [by_seq[seq] for seq in sorted(by_seq)]
    session = replay(entries)
    session.unsaved = entries
    return session

"""What the analyst reads next. Turns are read in order, each together with its reply if it has one by then."""

from collections.abc import Collection
from dataclasses import dataclass

from givens.core.chat.text_tools import ends_in_a_call, turns_to_the_user
from givens.core.ledger.items import Work, reply_id
from givens.core.ledger.state import Ledger

MAX_SEGMENTS = 40
"""In one reading, unless a single turn has more."""
_READ_SINGLY = 10
"""The latest turns of a history that arrives whole. Older ones are read several at a time."""


@dataclass(frozen=True, slots=True)
class Batch:
    turn: int
    segments: tuple[str, ...]
    """Empty if only the reply is left to read."""
    reply: Work | None

    def is_unread(self, ledger: Ledger) -> bool:
        """Another request may have read it meanwhile, or moved the session to another branch."""
        reply = ledger.works.get(self.reply.id) if self.reply else None
        if self.segments:
            return any(item in self.segments for item in ledger.unread[:1]) and bool(reply) == bool(self.reply)
        return reply is not None and not reply.read


def next_batch(ledger: Ledger, through: int, given_up: Collection[str] = ()) -> Batch | None:
    """Up to the turn with the number `through`. `given_up` are replies that are not to be tried again."""
    turns: dict[int, list[str]] = {}
    for item in ledger.unread:
        if (turn := ledger.items[item].source.turn) <= through:
            turns.setdefault(turn, []).append(item)
    first = min(turns, default=through + 1)
    # A turn can only correct an assumption that has been found.
    if (earlier := _unread_reply(ledger, first - 1)) and earlier.id not in given_up:
        return Batch(earlier.turn, (), earlier)
    if not turns:
        return None
    last, segments = first, turns.pop(first)
    for turn, more in turns.items():
        if turn > through - _READ_SINGLY or len(segments) + len(more) > MAX_SEGMENTS:
            break
        last, segments = turn, segments + more
    return Batch(last, tuple(segments), _unread_reply(ledger, last))


def is_mid_loop(reply: Work | None) -> bool:
    """Whether the latest reply calls a tool, so that its turn is not over."""
    return reply is None or (ends_in_a_call(reply.text) and not turns_to_the_user(reply.text))


def _unread_reply(ledger: Ledger, turn: int) -> Work | None:
    last = next((node for node in reversed(ledger.path) if ledger.path[node].turn <= turn), None)
    reply = None if last is None else ledger.works.get(reply_id(last))
    return reply if reply and reply.turn == turn and not reply.read else None

"""A log with one row for each request repeats the history in every row. Rows that extend each other are one chat."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from givens.core.chat.history import digest, read_history, reply_step
from givens.evals.replay.conversations import Conversation, LoggedRequest


@dataclass(frozen=True, slots=True)
class Row:
    conversation: Conversation
    session: str = ""
    time: str = ""


def joined(rows: Sequence[Row]) -> list[Conversation]:
    """In the order of their first rows. The rows may come in any order."""
    chats: list[tuple[Row, list[LoggedRequest]]] = []
    ends: defaultdict[Hashable, list[int]] = defaultdict(list)
    taken: dict[Hashable, int] = {}
    for row in sorted(rows, key=lambda row: (len(row.conversation.requests), row.time)):
        requests, keys = row.conversation.requests, list(_keys(row))
        earlier = ((count, key) for count in range(len(requests) - 1, 0, -1) for key in keys[count - 1])
        count, key = next(((count, key) for count, key in earlier if ends.get(key) or key in taken), (0, None))
        if count:
            # Several people may have begun alike, and each goes on once. One more is a branch of the last.
            if waiting := ends[key]:
                taken[key] = next((at for at in waiting if chats[at][0].session == row.session), waiting[0])
                waiting.remove(taken[key])
                so_far = chats[taken[key]][1]
                so_far[-1] = replace(so_far[-1], reply=so_far[-1].reply or requests[count - 1].reply)
            chats[number := taken[key]][1].extend(requests[count:])
        else:
            number = len(chats)
            chats.append((row, list(requests)))
        for key in keys[-1][1:2] if requests[-1].reply is None else (keys[-1][0], *keys[-1][2:]):
            ends[key].append(number)
    chats.sort(key=lambda chat: chat[0].conversation.row)
    return [replace(row.conversation, requests=tuple(requests)) for row, requests in chats]


def _keys(row: Row) -> Iterator[list[Hashable]]:
    """For each request: the history with its reply, without it, and in a named session either half."""
    requests = row.conversation.requests
    steps = read_history(requests[-1].chat.messages).steps
    chain = list(accumulate((step.digest for step in steps), digest))
    inputs = [value for value, step in zip(chain, steps, strict=True) if not step.is_reply]
    for asked, logged in zip(inputs, requests, strict=True):
        replied = reply_step([logged.reply]).digest if logged.reply else None
        # A client may have trimmed the history, or changed the reply before it sent it back.
        halves = [(row.session, half, "half") for half in (replied, asked) if row.session and half]
        yield [(asked, replied), asked, *halves]

"""The conversation turn by turn, as far as the client still sends it, and what a brief chooses to do with it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from givens.core.chat.messages import NATIVE, Message
from givens.core.ledger.items import Work, reply_id
from givens.core.prompt.view import PromptInputs


class Exchange(NamedTuple):
    turn: int
    goal: str
    nodes: tuple[int, ...]
    asked: tuple[Message, ...]
    """The user's messages at its start. Empty if the client has trimmed them."""
    reply: Work | None
    """The model's last word."""
    acted: bool
    """Tools were called."""
    unread: bool
    """Its reply has a part that nobody has read, such as audio, a picture or a refusal."""


@dataclass(slots=True)
class Choice:
    merged: bool
    """All of the current goal's words go into one message."""
    dropped: set[int]
    """The nodes of replies."""
    pieces: dict[int, str] = field(default_factory=dict)
    """What is left of a dropped reply: its question or offer, which the user's words lean on."""
    gone: set[int] = field(default_factory=set)
    """Whole turns."""
    shortened: set[int] = field(default_factory=set)
    """The nodes of tool results."""


def exchanges_of(inputs: PromptInputs) -> list[Exchange]:
    path, works, exchanges = inputs.ledger.path, inputs.ledger.works, []
    by_turn: defaultdict[int, list[int]] = defaultdict(list)
    acted = set()
    for node in sorted(inputs.copies):
        said = path[node]
        by_turn[said.turn].append(node)
        if said.acted:
            acted.add(said.turn)
    for turn, nodes in by_turn.items():
        first = path[nodes[0]]
        asked = () if first.is_reply or first.tool_loop else inputs.copies[nodes[0]].said
        reply, unread = works.get(reply_id(nodes[-1])), path[nodes[-1]].beyond_text
        exchanges.append(Exchange(turn, first.goal, tuple(nodes), asked, reply, turn in acted, unread))
    return exchanges


def envelope_of(message: Message) -> Message:
    """All but what it says."""
    return {name: value for name, value in message.items() if name not in ("content", NATIVE)}


def can_merge(one: Message, other: Message) -> bool:
    """Two of the user's messages can only become one if their names, and any other fields, are the same."""
    return len(one) == len(other) == 2 or envelope_of(one) == envelope_of(other)

"""The conversation turn by turn, as far as the client still sends it, and what a brief chooses to do with it."""

from collections import defaultdict
from dataclasses import dataclass, field

from givens.core.chat.messages import NATIVE, Message, attachments_of, ran_by_provider
from givens.core.ledger.ids import reply_id
from givens.core.ledger.items import Draft
from givens.core.prompt.view import PromptContext


@dataclass(frozen=True, slots=True)
class Exchange:
    turn: int
    goal: str
    nodes: tuple[int, ...]
    asked: tuple[Message, ...]
    """The user's messages at its start. Empty if the client has trimmed them."""
    reply: Draft | None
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
    gone: set[int] = field(default_factory=set)
    """Whole turns."""
    shortened: set[int] = field(default_factory=set)
    """The nodes of tool results."""


def exchanges_of(scene: PromptContext) -> list[Exchange]:
    path, drafts, exchanges = scene.ledger.path, scene.ledger.drafts, []
    by_turn: defaultdict[int, list[int]] = defaultdict(list)
    acted = set()
    for node in sorted(scene.copies):
        said = path[node]
        by_turn[said.turn].append(node)
        if said.tool_loop or (said.is_reply and any(map(ran_by_provider, said.messages))):
            acted.add(said.turn)
    for turn, nodes in by_turn.items():
        first = path[nodes[0]]
        asked = () if first.is_reply or first.tool_loop else scene.copies[nodes[0]].said
        reply = drafts.get(reply_id(nodes[-1]))
        last = path[nodes[-1]]
        unread = last.is_reply and any(map(attachments_of, last.messages))
        exchanges.append(Exchange(turn, first.goal, tuple(nodes), asked, reply, turn in acted, unread))
    return exchanges


def fields_of(message: Message) -> Message:
    """All but what it says."""
    return {name: value for name, value in message.items() if name not in ("content", NATIVE)}

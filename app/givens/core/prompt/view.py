"""What the answering model sees: the client's messages, as the last restart and any additions since have changed them.

The view is made from each request anew. So whatever the client has trimmed, summarised, shortened or added to since a
restart is as the client wants it, and a message that the restart kept has every field that the client sent.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from givens.core.chat.history import History, Step, context_of
from givens.core.chat.messages import (
    Message,
    attachments_of,
    is_system,
    moved,
    text_of,
    tokens_in,
    with_content,
    wrapped,
)
from givens.core.ledger.events import Addition, View
from givens.core.ledger.items import Shape
from givens.core.ledger.state import Ledger
from givens.core.prompt.phrases import paragraphs
from givens.core.text.segments import Delimiters


@dataclass(frozen=True, slots=True)
class PromptInputs:
    """A request, laid over the ledger of its branch."""

    ledger: Ledger
    history: History
    copies: Mapping[int, Step]
    """The client's own copy of each node that it still sends."""
    summarised: bool = False
    """Some of its steps stand in for earlier ones."""
    delimiters: Delimiters = ()
    room: int | None = None
    """The model's window, less the tools and the reply, by the estimate of `tokens_in`."""
    shape: Shape | None = None
    """As the profile fixes it."""

    @property
    def head(self) -> int:
        return next(reversed(self.ledger.path))


@dataclass(frozen=True)
class Prompt:
    messages: list[Message] | None = None
    """None for the client's own, unchanged."""
    view: View | None = None
    addition: Addition | None = None
    fits: bool = True
    reminder: str | None = None

    @cached_property
    def tokens(self) -> int:
        """0 for the client's own messages."""
        return tokens_in(self.messages or ())


def assemble(inputs: PromptInputs, view: View | None, addition: Addition | None) -> list[Message]:
    """`addition` is for the newest message."""
    ledger, head = inputs.ledger, inputs.head
    restarted, kept, gone = (view.node, set(view.kept), set(view.gone)) if view else (0, set(), set())
    kept |= _orphaned(inputs, view) if view else set()
    written: dict[int, list[Message]] = {}
    for place, message in (
        zip(view.nodes or [view.node] * len(view.messages), view.messages, strict=True) if view else ()
    ):
        written.setdefault(place, []).append(message)

    messages, context = list(inputs.history.system), list[str]()
    for node, step in zip(_nodes_of_steps(inputs), inputs.history.steps, strict=True):
        if node is None or (restarted < node != head and ledger.path[node].addition is None):
            messages += step.messages
            continue
        if node < restarted and len(step.messages) == 1 and not (node in kept or node in written or inputs.delimiters):
            continue
        if node > restarted:
            own = list(step.messages)
        elif node in kept:
            own = [message if is_system(message) else moved(message) for message in step.messages]
        else:
            copy = inputs.copies[node]
            context += context_of([copy], inputs.delimiters) if node not in gone and _opens_a_turn(ledger, node) else ()
            own = _in_place_of(copy, step, written.get(node, ()), context, messages)
        if node >= restarted:
            own = _with(addition if node == head else ledger.path[node].addition, own)
        messages += own
    return [*messages, *inputs.history.prefill]


def _orphaned(inputs: PromptInputs, view: View) -> set[int]:
    """The nodes whose words the brief moved into a message that the client has trimmed since.

    Many clients keep the first exchange and the latest few. That exchange then goes out as they send it.
    """
    if len(inputs.copies) == len(inputs.ledger.path):
        return set()
    earlier = {node for node in inputs.copies if node < view.node} - set(view.gone)
    if view.node not in inputs.copies:
        return earlier
    rewritten = sorted({*view.nodes, view.node})
    return {node for node in earlier if rewritten[bisect_left(rewritten, node)] not in inputs.copies}


def _nodes_of_steps(inputs: PromptInputs) -> Iterable[int | None]:
    """None for a step that stands in for others."""
    steps = inputs.history.steps
    if len(inputs.copies) == len(steps) and not inputs.summarised:
        return sorted(inputs.copies)
    nodes = {id(copy.messages): node for node, copy in inputs.copies.items()}
    # With a summary in front of a known message, only that message is the copy.
    nodes |= {id(copy.messages[-1]): node for node, copy in inputs.copies.items() if inputs.summarised}
    return [nodes.get(id(step.messages)) or nodes.get(id(step.said[-1])) for step in steps]


def _opens_a_turn(ledger: Ledger, node: int) -> bool:
    """Elsewhere, context is a tool's output."""
    return not (ledger.path[node].is_reply or ledger.path[node].tool_loop)


def _in_place_of(
    copy: Step, step: Step, written: Sequence[Message], context: list[str], before: list[Message]
) -> list[Message]:
    """System messages and a client's summary keep their places. Context goes in front of the user's next words."""
    replaced = {id(message) for message in copy.said}
    end = next(at for at, message in enumerate(step.messages) if message is copy.said[-1])
    opening = [message for message in step.messages[:end] if id(message) not in replaced]
    written = list(written)
    if written and written[0]["role"] == "user":
        last = opening or before
        # Many chat templates need roles to alternate.
        joins = last and last[-1]["role"] == "user" and not attachments_of(last[-1])
        if lead := paragraphs(text_of(last.pop()) if joins else "", *dict.fromkeys(context)):
            written[0] = wrapped(written[0], lead, "")
        context.clear()
    return [*opening, *written, *step.messages[end + 1 :]]


def _with(addition: Addition | None, messages: list[Message]) -> list[Message]:
    users = [index for index, message in enumerate(messages) if message["role"] == "user"] if addition else []
    if addition and users:
        last = wrapped(messages[users[-1]], addition.before, addition.after)
        if addition.parts:
            content = last["content"]
            rest = content if isinstance(content, list) else [{"type": "text", "text": content}]
            last = with_content(last, [*addition.parts, *rest])
        messages[users[-1]] = last
        messages[users[0] : users[0]] = addition.recalled
    return messages

"""What the answering model sees: the client's messages until the first restart, then the brief and the turns since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from givens.core.chat.context import context_of, without_context
from givens.core.chat.history import History, Step
from givens.core.chat.messages import Message, is_system, text_of, tokens_in, wrapped
from givens.core.ledger.events import Addition, Decision, View
from givens.core.ledger.items import Draft
from givens.core.ledger.state import Ledger
from givens.core.prompt import brief, sections
from givens.core.prompt.phrases import Phrases, paragraphs, phrases_for, section
from givens.core.prompt.tool_history import actions
from givens.core.text.segments import Delimiters


@dataclass(frozen=True, slots=True)
class PromptContext:
    """A request, laid over the ledger of its branch."""

    ledger: Ledger
    history: History
    copies: Mapping[int, Step]
    """The client's own copy of each node that it still sends."""
    foreign: Sequence[Step] = ()
    """Steps that stand in for earlier ones, such as a summary."""
    delimiters: Delimiters = ()
    room: int | None = None
    """The model's window, less the tools and the reply."""


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Message] | None = None
    """None for the client's own, unchanged."""
    view: View | None = None
    addition: Addition | None = None
    fits: bool = True


def for_pass(scene: PromptContext) -> Prompt:
    ledger = scene.ledger
    if ledger.view is None:
        return Prompt()
    node = next(reversed(ledger.path))
    addition = _addition(scene, ledger.view) if node == ledger.turn.node else None
    return Prompt(_messages(scene, ledger.view, addition), addition=addition)


def for_restart(scene: PromptContext, decision: Decision) -> Prompt:
    ledger, history = scene.ledger, scene.history
    node = next(reversed(ledger.path))
    summaries = (text_of(message) for step in scene.foreign for message in step.said if message["role"] == "user")
    phrases = phrases_for(ledger)
    background = section(phrases.background, paragraphs(*summaries))
    # A client's summary may still hold what was withdrawn.
    changes = sections.changes(ledger, phrases, node) if background else ""
    context = paragraphs(
        background, changes, background and phrases.present, *context_of(history.steps[-1:], scene.delimiters)
    )
    fixed = tokens_in([*history.instructions, *history.prefill, {"role": "user", "content": context}])
    room = None if scene.room is None else scene.room - fixed
    rendered = brief.render(ledger, decision, room, scene.copies, scene.delimiters)
    with_context = wrapped(rendered.messages[-1], context, "") if context else None
    view = View(node, rendered.messages, rendered.shows, with_context)
    return Prompt(_messages(scene, view, None), view, fits=rendered.fits)


def lost(scene: PromptContext) -> tuple[str, ...]:
    """What this turn needs and the view lacks: the client trimmed it, or the last brief was about another goal."""
    ledger = scene.ledger
    if ledger.view:
        if ledger.goal in _shown(ledger, ledger.view):
            return ()
        since = ledger.path[ledger.view.node].turn
        return tuple(item.id for item in ledger.stated(ledger.goal) if item.source.turn <= since)
    if len(scene.copies) == len(ledger.path):
        return ()
    visible = {said.turn for node, said in ledger.path.items() if node in scene.copies and not said.is_reply}
    wanted = brief.referred_to(ledger)
    recall = ledger.turn.reading.wants == "recall"
    scope = (ledger.goal, None, *wanted)
    items = (
        item.id
        for item in ledger.items.values()
        if item.source.role == "user" and item.is_stated and item.source.turn not in visible
        if recall or item.id in wanted or (item.goal in scope and item.kind != "remark")
    )
    return (*items, *(id_ for id_ in wanted if id_ in ledger.drafts and ledger.drafts[id_].node not in scene.copies))


def _messages(scene: PromptContext, view: View, addition: Addition | None) -> list[Message]:
    ledger = scene.ledger
    since: list[Message] = []
    kept = set()
    for node, said in ledger.path.items():
        if node > view.node:
            step = scene.copies.get(node)
            kept.add(id(step))
            added = said.addition or (addition if node == ledger.turn.node else None)
            since += _with(added, step.messages if step else without_context(said.messages, scene.delimiters))
    # System messages from the part of the history that the brief replaces still hold.
    earlier = (message for step in scene.history.steps if id(step) not in kept for message in step.messages)
    last = view.with_context if view.with_context and view.node >= ledger.turn.node else view.messages[-1]
    system = [*scene.history.system, *filter(is_system, earlier)]
    return [*system, *view.messages[:-1], last, *since, *scene.history.prefill]


def _with(addition: Addition | None, messages: Sequence[Message]) -> list[Message]:
    changed = list(messages)
    users = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if addition and users:
        changed[users[-1]] = wrapped(messages[users[-1]], addition.before, addition.after)
        if addition.parts:
            content = changed[users[-1]]["content"]
            rest = content if isinstance(content, list) else [{"type": "text", "text": content}]
            changed[users[-1]]["content"] = [*addition.parts, *rest]
        changed[users[0] : users[0]] = addition.recalled
    return changed


def _shown(ledger: Ledger, view: View) -> set[str]:
    added = (said.addition for node, said in ledger.path.items() if node > view.node and said.addition)
    return {*view.shows, *(id_ for addition in added for id_ in addition.shows)}


def _addition(scene: PromptContext, view: View) -> Addition | None:
    """Bring back what the user refers to and the brief dropped, and repeat the standing instructions."""
    ledger = scene.ledger
    phrases, shown, since = phrases_for(ledger), _shown(ledger, view), ledger.path[view.node].turn
    wanted = [target for target in brief.referred_to(ledger) if target not in shown]
    replies = [draft for target in wanted if (draft := ledger.drafts.get(target)) and draft.node < view.node]
    said = [
        item
        for item in ledger.items.values()
        if (item.id in wanted or item.goal in wanted) and item.is_stated and item.source.turn <= since
    ]
    # As in a brief, a reply from before the last tool call must not seem newer than it.
    acted = actions(ledger, scene.copies, phrases, scene.delimiters).until if replies else 0
    recalled = _recalled(ledger, view, [reply for reply in replies if reply.node > acted], phrases)
    stale = [reply.as_of for reply in replies if reply.stale]
    recall = ledger.turn.reading.wants == "recall"
    before = paragraphs(
        sections.record(ledger, phrases, min(scene.room or brief.SPARE_TOKENS, brief.SPARE_TOKENS) // 4)
        if recall
        else "",
        section(phrases.material, sections.in_own_words(said, phrases)),
        *(sections.quoted_reply(reply, phrases) for reply in replies if reply.node <= acted),
        sections.changes(ledger, phrases, max(stale)) if stale else "",
    )
    standing = [item for item in ledger.standing() if item.source.turn < ledger.turn.number]
    after = sections.standing_instructions(standing, phrases)
    parts = tuple(item.part for item in said if item.part)
    return Addition(before, after, tuple(wanted), parts, recalled) if before or after or recalled else None


def _recalled(ledger: Ledger, view: View, replies: list[Draft], phrases: Phrases) -> tuple[Message, ...]:
    """The last reply is repeated after them, or "it" would now be an older one."""
    last = ledger.last_reply()
    again = [last] if replies and last and last.node > view.node else []
    return tuple(
        message
        for reply in sorted((*replies, *again), key=lambda draft: draft.node)
        for message in (sections.message(sections.reply_title(reply, phrases)), sections.spoken_reply(reply, phrases))
    )

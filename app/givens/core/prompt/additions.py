"""A pass: the view as it stands, with a reminder after the newest words, or what they refer to in front of them."""

from collections.abc import Iterable
from dataclasses import replace

from givens.core.ledger.events import Addition, Decision
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt import sections
from givens.core.prompt.changes import changes
from givens.core.prompt.phrases import Phrases, bullets, paragraphs, phrases_for, section
from givens.core.prompt.view import Prompt, PromptInputs, assemble
from givens.core.text.matching import clip

_LINE = 400
_RECORD_TOKENS = 4000


def for_pass(inputs: PromptInputs, decision: Decision | None = None) -> Prompt:
    ledger = inputs.ledger
    reminded = decision.items if decision and decision.reason == "reminder" else ()
    if not (ledger.view or ledger.amended or reminded):
        return Prompt()
    addition, note = None, None
    if inputs.head == ledger.turn.node:
        recalled = _recalled(inputs) if ledger.view else Addition()
        note = reminder(ledger, [ledger.items[item] for item in reminded], phrases_for(ledger)) or None
        if note or recalled.before or recalled.recalled:
            addition = replace(recalled, after=note or "", shows=(*recalled.shows, *reminded))
    if not (ledger.view or ledger.amended or addition):
        return Prompt()
    return Prompt(assemble(inputs, ledger.view, addition), addition=addition, reminder=note)


def reminder(ledger: Ledger, items: list[Item], phrases: Phrases) -> str:
    holding = [item for item in items if item.status == "confirmed"]
    waived = [item for item in items if item.is_prerequisite]
    notes = (
        changes(ledger, (item for item in items if item.status == "withdrawn"), phrases),
        section(phrases.holds, bullets(clip(item.statement, _LINE) for item in holding)),
        section(phrases.open, bullets(item.text for item in waived)),
        phrases.assume if waived else "",
    )
    return section(phrases.reminder, "\n".join(filter(None, notes)))


def _recalled(inputs: PromptInputs) -> Addition:
    """What the user refers to, and the last brief left out."""
    ledger = inputs.ledger
    phrases, reading = phrases_for(ledger), ledger.turn.reading
    assert ledger.view
    if not (reading.refers_to or reading.unclear or reading.wants == "recall"):
        return Addition()
    shown, since = _shown(inputs), ledger.path[ledger.view.node].turn
    wanted = [target for target in referred_to(ledger) if target not in shown]
    replies = [work for target in wanted if (work := ledger.works.get(target)) and work.node < ledger.view.node]
    said = [
        item
        for item in ledger.items.values()
        if (item.id in wanted or item.goal in wanted) and item.is_stated and item.source.turn <= since
    ]
    overtaken = max((reply.as_of for reply in replies if reply.stale), default=0)
    # A small model copies quotation marks into all that it writes from then on, so a reply comes back as a message.
    # But after a tool call it would seem newer than the call, and an offer in it open still.
    acted = bool(replies) and any(said.tool_loop for said in ledger.path.values())
    acted = acted or any(work.kind == "report" for work in ledger.works.values())
    spoken = tuple(message for reply in replies for message in sections.spoken_reply(reply, phrases) if not acted)
    before = paragraphs(
        record_of(inputs),
        section(phrases.material, sections.in_own_words(said, phrases)),
        *(sections.quoted_reply(reply, phrases) for reply in replies if acted),
        changes(ledger, (item for item in ledger.withdrawn() if item.seq <= overtaken), phrases),
    )
    before = before and paragraphs(before, phrases.present)
    return Addition(before, "", tuple(wanted), tuple(item.part for item in said if item.part), spoken)


def record_of(inputs: PromptInputs) -> str:
    """For a question about what was said, once a brief has merged or dropped the turns."""
    if inputs.ledger.turn.reading.wants != "recall":
        return ""
    tokens = min(_RECORD_TOKENS, (inputs.room or 4 * _RECORD_TOKENS) // 4)
    return sections.record(inputs.ledger, phrases_for(inputs.ledger), tokens)


def referred_to(ledger: Ledger, *, in_doubt: int = 3) -> list[str]:
    """The replies, material and goals that the latest turn is about. If that is unclear, the latest replies."""
    reading = ledger.turn.reading
    likely = (reply.id for reply in ledger.replies()[-in_doubt:]) if reading.unclear else ()
    return list(dict.fromkeys((*reading.refers_to, *likely)))


def _shown(inputs: PromptInputs) -> set[str]:
    """What a brief or an addition put into the view, as far as the client still sends its message."""
    ledger, view = inputs.ledger, inputs.ledger.view
    visible = (node for node in inputs.copies if view is None or node >= view.node)
    added = filter(None, (ledger.path[node].addition for node in visible))
    return {*(view.shows if view and view.node in inputs.copies else ()), *(id_ for one in added for id_ in one.shows)}


def may_lack_reference(inputs: PromptInputs) -> bool:
    """Whether the unread turn could be about something that the last brief left out."""
    ledger, view = inputs.ledger, inputs.ledger.view
    if view is None or view.gone:
        return view is not None
    return any(reply.node < view.node and reply.id not in view.shows for reply in ledger.replies())


def lost(inputs: PromptInputs) -> tuple[str, ...]:
    """What the current goal needs, and only a restart can bring back. What the client summarised stays summarised."""
    ledger, view = inputs.ledger, inputs.ledger.view
    if view and view.gone and ledger.goal not in (shown := _shown(inputs)):
        turns = {ledger.path[node].turn for node in view.gone if node in inputs.copies}
        if left_out := tuple(i.id for i in ledger.stated(ledger.goal) if i.source.turn in turns and i.id not in shown):
            return left_out
    if ledger.shape(inputs.shape) != "problem" or inputs.summarised:
        return ()
    if ledger.turn.reading.wants == "recall":
        return _trimmed(inputs, ledger.items.values())
    own = in_order((*ledger.stated(ledger.goal), *ledger.stated(None)))
    return _trimmed(inputs, (item for item in own if item.kind != "remark"))


def out_of_sight(inputs: PromptInputs) -> tuple[str, ...]:
    """What has to hold however little of the history the client sends."""
    ledger = inputs.ledger
    entered = (item for item in ledger.raised() if item.source.role == "rest" and item.kind != "standing")
    return _trimmed(inputs, (item for item in in_order((*ledger.standing(), *entered)) if item.status == "confirmed"))


def _trimmed(inputs: PromptInputs, items: Iterable[Item]) -> tuple[str, ...]:
    ledger = inputs.ledger
    if len(inputs.copies) == len(ledger.path):
        return ()
    shown = _shown(inputs)
    visible = {ledger.path[node].turn for node in inputs.copies if not ledger.path[node].is_reply}
    return tuple(
        item.id
        for item in items
        if item.is_stated and item.id not in shown and item.goal not in shown
        if item.source.role == "rest" or item.source.turn not in visible
    )

"""Write a brief's contents out as messages.

In the common case that is one message, of the user's own sentences and nothing else. Headings appear only for what
needs marking. A reply that is kept is a message of the assistant's, after the words that led to it: where a reply is
quoted, a small model copies the quotation marks into all that it writes from then on.
"""

from dataclasses import dataclass, field

from givens.core.chat.messages import Message
from givens.core.ledger.events import Decision
from givens.core.ledger.items import Draft, Item, by_message
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt import sections
from givens.core.prompt.phrases import Phrases, bullets, paragraphs, section
from givens.core.prompt.tool_history import Actions
from givens.core.text.matching import clip, occurrences, says_again

_REFERENCES = 12
_REFERENCE_LENGTH = 80


@dataclass(slots=True)
class Contents:
    """What a brief holds beside the current goal."""

    goals: list[str] = field(default_factory=list)
    material: list[Item] = field(default_factory=list)
    replies: list[Draft] = field(default_factory=list)
    references: bool = False
    record: str = ""


@dataclass(slots=True)
class _Opening:
    """What stands before the current goal's words. It goes out once, with the first message."""

    text: str
    attachments: list[Item]
    is_background: bool

    def message(self, own: str, items: list[Item], phrases: Phrases, closing: str = "") -> Message:
        # Or nothing would show where the background ends.
        marked = section(phrases.present, own) if self.is_background else own
        message = sections.message(paragraphs(self.text, marked, closing) or phrases.go_on, [*self.attachments, *items])
        self.text, self.attachments, self.is_background = "", [], self.is_background and not own
        return message


def lay_out(ledger: Ledger, decision: Decision, phrases: Phrases, contents: Contents, done: Actions) -> list[Message]:
    standing = ledger.standing()
    everything = _as_told(ledger, [*ledger.stated(ledger.goal), *ledger.stated(None)])
    remarks, conditions, request = _arrange([item for item in everything if item not in standing], ledger)
    replies = sorted(contents.replies, key=lambda draft: draft.node)
    # After the calls, an older reply would seem to be newer than they are, and an offer in it to be open still.
    quoted = [reply for reply in replies if reply.node < done.until]
    spoken = [reply for reply in replies if reply.node >= done.until]

    present = any(item.source.turn == ledger.turn.number for item in request)
    # A goal is asked again of all its conditions together, unless a reply stands between it and the newest.
    last = next((reply for reply in reversed(spoken) if reply.goal == ledger.goal), None)
    if last and not present and _before(last, request) and _before(last, conditions) != conditions:
        conditions, request = in_order([*conditions, *request]), []

    background = _from_other_goals(ledger, contents)
    lead = paragraphs(phrases.done if spoken and done.messages else "", _background(ledger, phrases, contents))
    opening = _Opening(lead, background, bool(background))
    messages: list[Message] = []
    for reply in spoken:
        due = _before(reply, [*remarks, *conditions]) if reply.goal == ledger.goal else []
        said = in_order([*due, *rules_answered(ledger, reply)])
        named = reply.stale or _follows_a_gap(ledger, reply, spoken)
        messages += _exchange(reply, said, remarks, opening, phrases, named=named)
        gone = {item.id for item in due}
        remarks, conditions = ([item for item in items if item.id not in gone] for items in (remarks, conditions))

    settled = section(phrases.remarks, sections.in_own_words(remarks, phrases))
    opening.text = paragraphs(opening.text, contents.record, settled)
    between = paragraphs(
        *(sections.quoted_reply(reply, phrases) for reply in quoted),
        _notes(ledger, decision, phrases, replies, done),
    )
    asks_again = bool(conditions and request) and not present
    if asks_again and not (opening.text or between):
        own = sections.in_own_words([*conditions, *request], phrases)
    else:
        own = paragraphs(sections.in_own_words(conditions, phrases), between, sections.in_own_words(request, phrases))
    items = in_order([*remarks, *conditions, *request, *standing])
    closing = paragraphs(phrases.consider_all if asks_again else "", sections.standing_instructions(standing, phrases))
    return [*messages, opening.message(own or (phrases.go_on if messages else ""), items, phrases, closing)]


def items_shown(ledger: Ledger, contents: Contents) -> list[Item]:
    return in_order([*_from_other_goals(ledger, contents), *ledger.stated(None), *ledger.stated(ledger.goal)])


def _from_other_goals(ledger: Ledger, contents: Contents) -> list[Item]:
    stated = (item for goal in contents.goals for item in ledger.stated(goal))
    return in_order(list({item.id: item for item in (*contents.material, *stated)}.values()))


def rules_answered(ledger: Ledger, reply: Draft) -> list[Item]:
    """Standing instructions come at the end, but one that a reply answers must be before it too."""
    return [item for item in ledger.standing() if item.source.turn == reply.turn and reply.goal == ledger.goal]


def _as_told(ledger: Ledger, items: list[Item]) -> list[Item]:
    """A sentence said again with another value takes the old one's place, or "then" and "them" would go astray."""
    places: dict[str, int] = {}
    for old in ledger.withdrawn():
        new = ledger.items.get(old.replaced_by or "")
        if new and old.source.role == new.source.role == "user" and says_again(new.text, old.text):
            places.setdefault(new.id, places.get(old.id, old.place))
    return sorted(items, key=lambda item: (places.get(item.id, item.place), item.seq))


def _before(reply: Draft, items: list[Item]) -> list[Item]:
    """What is left of a corrected sentence keeps the sentence's turn. What was entered by hand has none of its own."""
    return [i for i in items if (i.source.turn <= reply.turn if i.source.role == "user" else i.seq <= reply.as_of)]


def _follows_a_gap(ledger: Ledger, reply: Draft, shown: list[Draft]) -> bool:
    """Where replies are left out, "the second version" can only be found by its number."""
    earlier = [draft for draft in ledger.replies() if draft.node < reply.node]
    return bool(earlier) and earlier[-1] not in shown


def _exchange(
    reply: Draft, said: list[Item], remarks: list[Item], opening: _Opening, phrases: Phrases, *, named: bool
) -> list[Message]:
    older = {item.id for item in remarks if item.source.turn < reply.turn}
    settled = sections.in_own_words([item for item in said if item.id in older], phrases)
    opening.text = paragraphs(opening.text, section(phrases.remarks, settled))
    own = sections.in_own_words([item for item in said if item.id not in older], phrases)
    title = sections.reply_title(reply, phrases) if named or not own else ""
    return [opening.message(own, said, phrases, title), sections.spoken_reply(reply, phrases)]


def _notes(ledger: Ledger, decision: Decision, phrases: Phrases, replies: list[Draft], done: Actions) -> str:
    overtaken = max([done.until, *(reply.as_of for reply in replies if reply.stale)])
    return paragraphs(
        section(phrases.results, bullets(_results(ledger, decision, replies))),
        sections.changes(ledger, phrases, overtaken) if overtaken else "",
        section(phrases.assumptions, bullets(_assumptions(ledger))),
        section(phrases.open, bullets(_open(ledger, decision))),
        phrases.assume if decision.assume else "",
        phrases.done if done.messages else "",
    )


def _arrange(said: list[Item], ledger: Ledger) -> tuple[list[Item], list[Item], list[Item]]:
    """Old remarks, the conditions, and the present request. If this turn only adds a condition, that is the goal."""
    messages = by_message(said)
    present = [item for item in said if item.source.turn == ledger.turn.number and item.source.role == "user"]
    answered = {reply.turn for reply in ledger.replies()}
    remarks = [
        item for run in messages if all(i.kind == "remark" and i.source.turn in answered for i in run) for item in run
    ]
    if any(item.kind in ("goal", "revision", "remark", "assent", "unsorted") for item in present):
        request = present
    else:
        bare_goals = [run for run in messages if all(item.kind == "goal" for item in run)]
        request = bare_goals[-1] if bare_goals else []
    last = {item.id for item in request}
    remarks = [item for item in remarks if item.id not in last]
    placed = last | {item.id for item in remarks}
    return remarks, [item for item in said if item.id not in placed], request


def _background(ledger: Ledger, phrases: Phrases, contents: Contents) -> str:
    goal = ledger.goals[ledger.goal]
    shown = in_order([item for other in contents.goals for item in ledger.stated(other)])
    material = in_order([item for item in contents.material if item.goal not in contents.goals])
    pattern = _pattern(ledger, goal.series) if goal.series else []
    return paragraphs(
        references(ledger, phrases, contents) if contents.references else "",
        section(phrases.material, sections.in_own_words(material, phrases)),
        section(phrases.background, sections.in_own_words(shown, phrases)),
        section(phrases.series, sections.in_own_words(pattern, phrases)),
    )


def _pattern(ledger: Ledger, series: str) -> list[Item]:
    """What the user asked to be done with each piece of a series, at its start or along the way."""
    pieces = {goal.id for goal in ledger.goals.values() if goal.series == series and goal.id != ledger.goal}
    added = (i for i in ledger.items.values() if i.goal in pieces and i.is_stated and i.kind == "condition")
    return in_order([*(item for item in ledger.stated(series) if item.kind != "material"), *added])


def references(ledger: Ledger, phrases: Phrases, contents: Contents) -> str:
    shown = (ledger.goal, ledger.goals[ledger.goal].series, *contents.goals)
    hidden = [goal.id for goal in ledger.goals.values() if goal.id not in shown and not goal.series][-_REFERENCES:]
    names: list[str] = []
    for goal in hidden:
        unused = [
            item.text for item in ledger.stated(goal) if item.kind == "material" and item not in contents.material
        ]
        names += dict.fromkeys(filter(None, (ledger.goal_text(goal), *unused[:1])))
    return section(phrases.left_out, bullets(" ".join(clip(name, _REFERENCE_LENGTH).split()) for name in names))


def _results(ledger: Ledger, decision: Decision, replies: list[Draft]) -> list[str]:
    if ledger.unread or decision.reason == "requested":
        return []
    whole = {reply.node for reply in replies if not reply.stale}
    results = (draft for draft in ledger.drafts.values() if draft.kind == "result" and draft.goal == ledger.goal)
    return list(dict.fromkeys(draft.text for draft in results if not draft.stale and draft.node not in whole))


def _assumptions(ledger: Ledger) -> list[str]:
    removed = [item.removed for item in ledger.withdrawn() if item.removed]

    def from_stale_work(item: Item) -> bool:
        tainted = item.text == item.source.quote.strip() or any(occurrences(old, item.text) for old in removed)
        return tainted and item.source.role == "assistant" and any(ledger.drafts[id_].stale for id_ in item.depends_on)

    return [item.text for item in ledger.current() if item.status == "assumption" and not from_stale_work(item)]


def _open(ledger: Ledger, decision: Decision) -> list[str]:
    """A question on which the gate gave way is left out, or the model would ask it again."""

    def matters(item: Item) -> bool:
        if item.source.role == "analyst":
            return item.blocking and (decision.assume or item.id not in decision.released)
        return item.source.role in ("proxy", "profile", "rest")

    return [item.text for item in ledger.current() if item.status == "unconfirmed" and matters(item)]

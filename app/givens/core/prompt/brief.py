"""The brief: the ledger as one request, such as a careful person would have written at once.

This module chooses what goes in, and `brief_layout.py` writes it out. The current goal is never cut. Everything else is
added while there is room, and is otherwise named in a line.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from givens.core.chat.history import Step
from givens.core.chat.messages import Message, tokens_in, tokens_in_text
from givens.core.ledger.events import Decision
from givens.core.ledger.ids import reply_id
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.core.prompt import sections
from givens.core.prompt.brief_layout import Contents, items_shown, lay_out, references, rules_answered
from givens.core.prompt.phrases import Phrases, paragraphs, phrases_for
from givens.core.prompt.tool_history import Actions, actions, shortened
from givens.core.text.segments import Delimiters

SPARE_TOKENS = 16_000
"""The most that a brief spends on what it could do without."""

_CHANGES = ("requested", "edit", "conflict", "gate_opened", "new_condition")
_IN_DOUBT = 3
"""The replies that are kept when it is unclear which one the user means."""
_HEADING_TOKENS = 30


@dataclass(frozen=True, slots=True)
class Brief:
    messages: tuple[Message, ...]
    shows: tuple[str, ...]
    fits: bool


@dataclass(slots=True)
class _Budget:
    room: int

    def affords(self, text: str, attachments: Sequence[Item] = ()) -> bool:
        cost = tokens_in([sections.message(text, attachments)]) + _HEADING_TOKENS
        if cost > self.room:
            return False
        self.room -= cost
        return True


def render(
    ledger: Ledger,
    decision: Decision,
    room: int | None = None,
    copies: Mapping[int, Step] | None = None,
    delimiters: Delimiters = (),
) -> Brief:
    """`room` is in tokens, and None where the model's window is not known."""
    phrases = phrases_for(ledger)
    done = actions(ledger, copies or {}, phrases, delimiters)
    contents, budget = _wanted(ledger, done), _Budget(SPARE_TOKENS)

    if room is not None:
        left = room - tokens_in(lay_out(ledger, decision, phrases, contents, done))
        done.messages = shortened(done.messages, tokens_in(done.messages) - left, phrases)
        budget.room = min(SPARE_TOKENS, left - tokens_in(done.messages))
    # The lines that name what is left out are paid for first.
    contents.references = budget.affords(references(ledger, phrases, contents))
    if ledger.turn.reading.wants == "recall":
        contents.record = sections.record(ledger, phrases, min(budget.room // 2, SPARE_TOKENS // 4))
        budget.room -= tokens_in_text(contents.record)
    _add_spare(ledger, decision, phrases, contents, budget, done)

    messages = (*done.messages, *lay_out(ledger, decision, phrases, contents, done))
    shows = (
        ledger.goal,
        *contents.goals,
        *(item.id for item in items_shown(ledger, contents) if item.kind == "material"),
        *(reply.id for reply in contents.replies),
        *(reply_id(node) for node in done.reports if reply_id(node) in ledger.drafts),
    )
    return Brief(messages, shows, room is None or tokens_in(messages) <= room)


def referred_to(ledger: Ledger) -> list[str]:
    """The replies, material and goals that the latest turn is about."""
    reading = ledger.turn.reading
    items = (item for item in ledger.stated(ledger.goal) if item.kind == "assent" and not item.about)
    likely = (reply.id for reply in ledger.replies()[-_IN_DOUBT:]) if reading.unclear else ()
    return list(dict.fromkeys((*reading.refers_to, *likely, *(id_ for item in items for id_ in item.depends_on))))


def _wanted(ledger: Ledger, done: Actions) -> Contents:
    contents = Contents()
    for target in referred_to(ledger):
        if (draft := ledger.drafts.get(target)) and draft.node not in done.reports:
            contents.replies.append(draft)
        elif target in ledger.goals and target != ledger.goal:
            contents.goals.append(target)
        elif (item := ledger.items.get(target)) and item.is_stated and item.goal not in (ledger.goal, None):
            contents.material.append(item)
    return contents


def _add_spare(
    ledger: Ledger, decision: Decision, phrases: Phrases, contents: Contents, budget: _Budget, done: Actions
) -> None:
    """In order of use."""
    goal = ledger.goals[ledger.goal]
    if not ledger.unread and decision.reason != "requested":
        # Where a brief is asked for after the reply, it puts the turn again, and must not hold the answer.
        earlier = (draft for draft in ledger.replies() if draft.turn < ledger.turn.number)
        valid = [draft for draft in earlier if not draft.stale and draft.node not in done.reports]
        work = [draft for draft in valid if draft.goal == goal.id and draft.kind == "attempt"][-1:]
        # A restart on a count has found nothing wrong, so the conversation goes on from where it was.
        recent = valid[-2:] if decision.reason not in _CHANGES and not goal.series else []
        for draft in dict.fromkeys((*work, *reversed(recent))):
            rules = (item.statement for item in rules_answered(ledger, draft))
            text = paragraphs(*rules, phrases.remarks, sections.reply_title(draft, phrases), draft.text)
            if draft not in contents.replies and budget.affords(text):
                contents.replies.append(draft)

    if goal.after and not goal.series and goal.after not in contents.goals:
        said = ledger.stated(goal.after)
        if budget.affords(sections.in_own_words(said, phrases), said):
            contents.goals.append(goal.after)

    # Beside material of its own, older material could be taken for more of the same work.
    if any(item.kind == "material" for item in ledger.stated(goal.id)):
        return
    finished = {other.series for other in ledger.goals.values()} | {g.id for g in ledger.goals.values() if g.series}
    elsewhere = set(ledger.goals) - {goal.id, *contents.goals, *finished}
    for item in reversed(ledger.items.values()):
        unused = item.kind == "material" and item.goal in elsewhere and item not in contents.material
        if unused and item.is_stated and budget.affords(item.text, [item]):
            contents.material.append(item)

"""The brief: the ledger as one request, such as a careful person would have written at once.

In the common case it is the user's own sentences and nothing else. Headings appear only for what needs marking: the
model's words, its assumptions, and work that is done. The current goal is never cut. Everything else is added while
there is room, and is otherwise named in a line.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from givens.core import passages
from givens.core.actions import Actions, actions, shortened
from givens.core.events import Decision
from givens.core.history import Step
from givens.core.items import Draft, Item
from givens.core.ledger import Ledger, in_order
from givens.core.messages import Message, tokens_in, tokens_in_text
from givens.core.segments import Delimiters
from givens.core.wording import Wording, bullets, paragraphs, section, wording_for
from givens.core.words import clip, occurrences

SPARE_TOKENS = 16_000
"""The most that a brief spends on what it could do without."""

_COUNTS = ("turns", "tokens", "conflicts", "revisions")
_IN_DOUBT = 3
"""The replies that are kept when it is unclear which one the user means."""
_REFERENCES = 12
_REFERENCE_LENGTH = 80
_HEADING_TOKENS = 30


@dataclass(frozen=True, slots=True)
class Brief:
    messages: tuple[Message, ...]
    shows: tuple[str, ...]
    fits: bool


@dataclass(slots=True)
class _Contents:
    room: int
    goals: list[str] = field(default_factory=list)
    material: list[Item] = field(default_factory=list)
    replies: list[Draft] = field(default_factory=list)
    references: bool = False
    record: str = ""

    def affords(self, text: str, attachments: Sequence[Item] = ()) -> bool:
        cost = tokens_in([_message(text, attachments)]) + _HEADING_TOKENS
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
    words = wording_for(ledger)
    done = actions(ledger, copies or {}, words, delimiters)
    contents = _wanted(ledger, done)

    if room is not None:
        left = room - tokens_in([_request(ledger, decision, words, contents, done)])
        done.messages = shortened(done.messages, tokens_in(done.messages) - left, words)
        contents.room = min(SPARE_TOKENS, left - tokens_in(done.messages))
    # The lines that name what is left out are paid for first.
    contents.references = contents.affords(_references(ledger, words, contents))
    if ledger.turn.reading.wants == "recall":
        contents.record = passages.record(ledger, words, min(contents.room // 2, SPARE_TOKENS // 4))
        contents.room -= tokens_in_text(contents.record)
    _add_spare(ledger, decision, words, contents, done)

    messages = (*done.messages, _request(ledger, decision, words, contents, done))
    shows = (
        ledger.goal,
        *contents.goals,
        *(item.id for item in _items_shown(ledger, contents) if item.kind == "material"),
        *(reply.id for reply in contents.replies),
        *(f"r{node}" for node in done.reports if f"r{node}" in ledger.drafts),
    )
    return Brief(messages, shows, room is None or tokens_in(messages) <= room)


def referred_to(ledger: Ledger) -> list[str]:
    """The replies, material and goals that the latest turn is about."""
    reading = ledger.turn.reading
    items = (item for item in ledger.stated(ledger.goal) if item.kind == "assent" and not item.about)
    likely = (reply.id for reply in ledger.replies()[-_IN_DOUBT:]) if reading.unclear else ()
    return list(dict.fromkeys((*reading.refers_to, *likely, *(id_ for item in items for id_ in item.depends_on))))


def _wanted(ledger: Ledger, done: Actions) -> _Contents:
    contents = _Contents(SPARE_TOKENS)
    for target in referred_to(ledger):
        if (draft := ledger.drafts.get(target)) and draft.node not in done.reports:
            contents.replies.append(draft)
        elif target in ledger.goals and target != ledger.goal:
            contents.goals.append(target)
        elif (item := ledger.items.get(target)) and item.is_stated and item.goal not in (ledger.goal, None):
            contents.material.append(item)
    return contents


def _add_spare(ledger: Ledger, decision: Decision, words: Wording, contents: _Contents, done: Actions) -> None:
    """In order of use."""
    goal = ledger.goals[ledger.goal]
    if not ledger.unread and decision.reason != "requested":
        valid = [draft for draft in ledger.replies() if not draft.stale and draft.node not in done.reports]
        work = [draft for draft in valid if draft.goal == goal.id and draft.kind == "attempt"][-1:]
        # A restart on a count has found nothing wrong, so the conversation goes on from where it was.
        recent = valid[-2:] if decision.reason in _COUNTS and not goal.series else []
        for draft in dict.fromkeys((*work, *reversed(recent))):
            if draft not in contents.replies and contents.affords(draft.text):
                contents.replies.append(draft)

    if goal.after and not goal.series and goal.after not in contents.goals:
        said = ledger.stated(goal.after)
        if contents.affords(passages.in_own_words(said, words), said):
            contents.goals.append(goal.after)

    # Beside material of its own, older material could be taken for more of the same work.
    if any(item.kind == "material" for item in ledger.stated(goal.id)):
        return
    finished = {other.series for other in ledger.goals.values()} | {g.id for g in ledger.goals.values() if g.series}
    elsewhere = set(ledger.goals) - {goal.id, *contents.goals, *finished}
    for item in reversed(ledger.items.values()):
        unused = item.kind == "material" and item.goal in elsewhere and item not in contents.material
        if unused and item.is_stated and contents.affords(item.text, [item]):
            contents.material.append(item)


def _items_shown(ledger: Ledger, contents: _Contents) -> list[Item]:
    goals = (None, ledger.goal, *contents.goals)
    return in_order(
        list({i.id: i for i in (*contents.material, *(i for g in goals for i in ledger.stated(g)))}.values())
    )


def _request(ledger: Ledger, decision: Decision, words: Wording, contents: _Contents, done: Actions) -> Message:
    standing = ledger.standing()
    said = in_order([item for item in (*ledger.stated(ledger.goal), *ledger.stated(None)) if item not in standing])
    remarks, conditions, request = _arrange(said, ledger)
    replies = sorted(contents.replies, key=lambda draft: draft.node)
    overtaken = max([done.until, *(reply.as_of for reply in replies if reply.stale)])

    before = paragraphs(
        _background(ledger, words, contents),
        contents.record,
        section(words.remarks, passages.in_own_words(remarks, words)),
    )
    between = paragraphs(
        *(passages.quoted_reply(reply, words) for reply in replies),
        section(words.results, bullets(_results(ledger, decision, replies))),
        passages.changes(ledger, words, overtaken) if overtaken else "",
        section(words.assumptions, bullets(_assumptions(ledger))),
        section(words.open, bullets(_open(ledger, decision))),
        words.assume if decision.assume else "",
        words.done if done.messages else "",
        passages.standing_instructions(standing, words),
    )
    # Where this turn only added a condition, the goal is asked again, of all the conditions together.
    asks_again = bool(conditions and request) and request[0].source.turn < ledger.turn.number
    if asks_again and not (before or between):
        own = passages.in_own_words([*conditions, *request], words)
    else:
        own = paragraphs(passages.in_own_words(conditions, words), between, passages.in_own_words(request, words))
    if contents.goals or contents.material:
        # Or nothing would show where the background ends.
        own = section(words.present, own)
    text = paragraphs(before, own, words.consider_all if asks_again else "")
    return _message(text or words.go_on, _items_shown(ledger, contents))


def _arrange(said: list[Item], ledger: Ledger) -> tuple[list[Item], list[Item], list[Item]]:
    """Old remarks, the conditions, and the present request. If this turn only adds a condition, that is the goal."""
    messages = passages.by_message(said)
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


def _background(ledger: Ledger, words: Wording, contents: _Contents) -> str:
    goal = ledger.goals[ledger.goal]
    shown = in_order([item for other in contents.goals for item in ledger.stated(other)])
    material = in_order([item for item in contents.material if item.goal not in contents.goals])
    pattern = _pattern(ledger, goal.series) if goal.series else []
    return paragraphs(
        _references(ledger, words, contents) if contents.references else "",
        section(words.material, passages.in_own_words(material, words)),
        section(words.background, passages.in_own_words(shown, words)),
        section(words.series, passages.in_own_words(pattern, words)),
    )


def _pattern(ledger: Ledger, series: str) -> list[Item]:
    """What the user asked to be done with each piece of a series, at its start or along the way."""
    pieces = {goal.id for goal in ledger.goals.values() if goal.series == series and goal.id != ledger.goal}
    added = (i for i in ledger.items.values() if i.goal in pieces and i.is_stated and i.kind == "condition")
    return in_order([*(item for item in ledger.stated(series) if item.kind != "material"), *added])


def _references(ledger: Ledger, words: Wording, contents: _Contents) -> str:
    shown = (ledger.goal, ledger.goals[ledger.goal].series, *contents.goals)
    hidden = [goal.id for goal in ledger.goals.values() if goal.id not in shown and not goal.series][-_REFERENCES:]
    names: list[str] = []
    for goal in hidden:
        unused = [
            item.text for item in ledger.stated(goal) if item.kind == "material" and item not in contents.material
        ]
        names += dict.fromkeys(filter(None, (ledger.goal_text(goal), *unused[:1])))
    return section(words.left_out, bullets(" ".join(clip(name, _REFERENCE_LENGTH).split()) for name in names))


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


def _message(text: str, items: Sequence[Item]) -> Message:
    parts = [item.part for item in items if item.part]
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}] if parts else text}

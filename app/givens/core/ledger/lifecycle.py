"""An item's life: how one is made, and every way in which it can change. No other module does either.

An item is made from one of four sources, which decides its first status:

    the user's text       confirmed, and unsorted until the analyst labels it
    a reply               an assumption, or an unconfirmed offer or question
    the gate              unconfirmed: a prerequisite, or a tool's argument that nobody gave
    a person, over REST   whatever they say

From there:

    confirmed ────── labelled as undecided ──────► unconfirmed
    unconfirmed ──── answered, or taken up ──────► met
    unconfirmed ──── passed over for some turns ─► lapsed, if it was the assistant's
    assumption ───── assented to ────────────────► met
    met ──────────── its answer falls ───────────► open again if it was declared, withdrawn if it was assumed
    any ──────────── corrected, or taken back ───► withdrawn
    withdrawn ────── brought back by the user ───► confirmed
    any ──────────── edited over REST ───────────► any

Three rules hold throughout:

- Only the user's text and a REST edit make anything confirmed. A question or an assumption that is *met* keeps its own
  status, and the user's words that meet it are the confirmed item.
- Nothing is deleted. Correcting a part of a sentence withdraws the sentence, and makes a *remainder* that has the new
  words in it and takes the sentence's place.
- An item is immutable, and each function here returns a new one. `analysis/` and `edits.py` decide whether a change is
  justified, and `staleness.py` works out what follows from it.
"""

from dataclasses import replace

from givens.core.chat.messages import Part
from givens.core.checks.check import Check
from givens.core.ledger.items import GAP, Filled, Item, Kind, Requirement, Role, Source, Status, Work, item_id
from givens.core.text.matching import occurrences
from givens.core.text.segments import Segment

_KINDS: dict[Status, Kind] = {"confirmed": "condition", "unconfirmed": "question", "assumption": "assumption"}


# Making an item. `seq` is the number of the event that will hold it.


def said(seq: int, turn: int, goal: str, segment: Segment, *, joined: bool, part: Part | None = None) -> Item:
    """`joined`: it follows another segment of the same message."""
    kind: Kind = "material" if segment.fenced else "unsorted"
    item = _new(seq, "confirmed", kind, segment.text, Source(turn, "user", segment.text), goal)
    return replace(item, lead=segment.lead if joined else None, fenced=segment.fenced, part=part)


def found_in(seq: int, reply: Work, kind: Kind, text: str, quote: str) -> Item:
    status: Status = "assumption" if kind == "assumption" else "unconfirmed"
    item = _new(seq, status, kind, text, Source(reply.turn, "assistant", quote), reply.goal)
    return replace(item, depends_on=(reply.id,))


def prerequisite(
    seq: int, turn: int, role: Role, question: str, goal: str | None = None, requirement: Requirement | None = None
) -> Item:
    item = _new(seq, "unconfirmed", "question", question, Source(turn, role, question), goal)
    return replace(item, blocking=not (requirement and requirement.optional), requirement=requirement)


def held_argument(seq: int, turn: int, goal: str, question: str, argument: str, *, offers: bool) -> Item:
    """`offers`: the question names the value, so a yes accepts it."""
    return _new(seq, "unconfirmed", "offer" if offers else "question", question, Source(turn, "proxy", argument), goal)


def entered(
    seq: int,
    turn: int,
    goal: str,
    status: Status,
    text: str,
    *,
    blocking: bool,
    standing: bool,
    requirement: Requirement | None = None,
    role: Role = "rest",
) -> Item:
    """By a person, over REST."""
    kind = "standing" if standing and status == "confirmed" else _KINDS[status]
    # A declared prerequisite spans all goals, or an analyst that saw a new topic could open the gate.
    item = _new(
        seq, status, kind, text, Source(turn, role, text), None if standing or blocking or requirement else goal
    )
    return replace(item, blocking=blocking and not (requirement and requirement.optional), requirement=requirement)


def inherited(seq: int, goal: str, item: Item) -> Item:
    """A confirmed item's copy in a new session."""
    copy = _new(seq, "confirmed", item.kind, item.text, Source(0, "rest", item.source.quote), item.goal and goal)
    copy = replace(copy, checks=item.checks)
    return replace(copy, lead=item.lead, about=item.about, fenced=item.fenced, part=item.part, outdated=item.outdated)


def remainder(seq: int, item: Item, correction: Item, old: str, new: str | None, family: tuple[str, ...]) -> Item:
    """`item` with `new`, or a gap, in the place of `old`."""

    def amended(text: str) -> str:
        found = occurrences(old, text)
        return text[: found[0]] + (new or GAP) + text[found[0] + len(old) :] if found else text

    quote = max(item.source.quote.split(old), key=len).strip() or correction.text
    return replace(
        item,
        id=item_id(seq),
        seq=correction.seq,
        text=amended(item.text),
        about=item.about and amended(item.about),
        source=replace(item.source, quote=quote),
        family=_joined(family, item.id),
        inserted=new if item.inserted else None,
        checks=(),
    )


def _new(seq: int, status: Status, kind: Kind, text: str, source: Source, goal: str | None) -> Item:
    return Item(item_id(seq), status, kind, text, source, goal, seq, place=seq)


# What reading a turn does to the user's own segments.


def labelled(item: Item, kind: Kind, goal: str | None) -> Item:
    return replace(item, kind=kind, goal=goal, status="unconfirmed" if kind == "undecided" else "confirmed")


def as_answer(item: Item, question: str | None) -> Item:
    return replace(item, about=question, kind="condition" if item.kind == "remark" else item.kind)


def as_assent(item: Item, accepted: str) -> Item:
    return replace(item, about=accepted, kind="assent" if item.kind == "remark" else item.kind)


def as_choice_from(item: Item, reply: Work) -> Item:
    """It picks something from a reply, and nobody can say which words."""
    return replace(item, kind="assent", depends_on=(reply.id,))


def as_echo_of(item: Item, work: Work) -> Item:
    """It only repeats the model's result, and holds no longer than that does."""
    return replace(item, depends_on=(work.id,), outdated=work.stale)


def as_correction(item: Item, family: tuple[str, ...], inserted: str | None) -> Item:
    return replace(item, family=_joined(item.family, *family), inserted=inserted)


def with_checks(item: Item, checks: tuple[Check, ...]) -> Item:
    return replace(item, checks=checks, kind="condition" if item.kind == "remark" else item.kind)


def as_bare_correction(item: Item) -> Item:
    return replace(item, only_corrects=True)


def as_reversal(item: Item, family: tuple[str, ...]) -> Item:
    """It brings a withdrawn statement back."""
    return as_correction(as_answer(item, item.about), family, item.inserted)


# Questions, offers and assumptions.


def met(item: Item, by: str | None, answer: Filled | None = None) -> Item:
    """With None, it is open again."""
    return replace(item, met_by=by, answer=answer, unfit=None)


def answered_badly(item: Item, given: str) -> Item:
    return replace(met(item, None), unfit=given)


def no_longer_answering(item: Item, question: str) -> Item:
    """Another answer has taken its place. Its words stay, since they may say more."""
    return replace(item, about=(item.about or "").replace(question, "", 1).strip() or None)


def reworded(item: Item, text: str) -> Item:
    return replace(item, text=text)


def lapsed(item: Item) -> Item:
    return replace(item, lapsed=True)


def released(item: Item) -> Item:
    """The gate gave way, so it stays open but no longer blocks."""
    return replace(item, blocking=False)


# Falling, and coming back.


def withdrawn(item: Item, cause: str, replaced_by: str | None, removed: str | None = None) -> Item:
    return replace(item, status="withdrawn", cause=cause, replaced_by=replaced_by, removed=removed)


def outdated(item: Item) -> Item:
    return replace(item, outdated=True)


def reinstated(item: Item, seq: int, status: Status) -> Item:
    return replace(item, status=status, seq=seq, cause=None, replaced_by=None, removed=None)


# A person's edits.


def edited(item: Item, status: Status, text: str, *, blocking: bool) -> Item:
    checks = item.checks if text == item.text else ()
    return replace(item, status=status, text=text, blocking=blocking, lapsed=False, checks=checks)


def asked_again(item: Item, question: str) -> Item:
    """An answer that was entered over REST becomes its question once more."""
    blocking = item.blocking or bool(item.requirement and not item.requirement.optional)
    return replace(item, status="unconfirmed", kind="question", text=question, about=None, blocking=blocking)


def answered_by_hand(item: Item, question: str) -> Item:
    return replace(
        item, kind="condition", about=question if item.text != question else None, met_by=None, answer=None, unfit=None
    )


def earlier_wording(seq: int, item: Item, cause: str) -> Item:
    """What stays on record when `item` is reworded."""
    return replace(item, id=item_id(seq), status="withdrawn", cause=cause, replaced_by=item.id, requirement=None)


def holding_from(item: Item, seq: int) -> Item:
    return replace(item, seq=seq)


def vouched_for(item: Item, turn: int) -> Item:
    """A person has made it their own, so it no longer rests on whoever said it first."""
    kind = "condition" if item.status == "confirmed" and item.kind in ("assumption", "offer", "unsorted") else item.kind
    return replace(item, kind=kind, source=Source(turn, "rest", item.text), depends_on=(), outdated=False, part=None)


def moved_to(item: Item, goal: str | None) -> Item:
    return replace(item, goal=goal)


def _joined(family: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*family, *more)))

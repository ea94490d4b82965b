"""Tie a fragment ("60", "the second one", "sure") to the question, offer or reply that gives it meaning."""

from collections.abc import Sequence

from givens.core.analysis.answers import fill
from givens.core.analysis.proposals import Answer, Pick, Proposal
from givens.core.chat.messages import text_of
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Changed
from givens.core.ledger.items import MAX_QUOTE_LENGTH, Item, item_id
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger


def link(session: Session, proposal: Proposal, speaking: set[str], *, chatting: bool) -> bool:
    """`speaking` are the segments in the user's own prose. Returns whether a question was answered.

    While the user is `chatting`, what they tell the assistant in answer to its question is no part of the task.
    """
    ledger = session.ledger
    items = ledger.items
    for answer in proposal.answers:
        if answer.segment in speaking and (asked := items.get(answer.item)):
            _leave_open(session, items[answer.segment], asked)
    speaking = {item for item in speaking if items[item].status == "confirmed"}
    raised = ledger.raised() if chatting else ()
    idle = {item.id for item in raised if (item.kind, item.source.role) == ("question", "assistant")}
    answered = [_answer(session, one) for one in proposal.answers if one.segment in speaking and one.item not in idle]
    for pick in proposal.picks:
        if pick.segment in speaking:
            _pick(session, pick)
    for echo in proposal.repeats:
        work = ledger.works.get(echo.target)
        if work and echo.segment in speaking:
            segment = items[echo.segment]
            if segment.kind == "condition" and work.node < segment.seq:
                session.record(Changed(lifecycle.as_echo_of(segment, work)))
    return any(answered)


def keep_questions(session: Session, settled: list[Item], segments: list[str]) -> None:
    """The gate's questions are in no brief. A turn that settles them unlinked may be a bare "60", so it takes them."""
    said = [session.ledger.items[item] for item in segments]
    first = next((item for item in said if item.kind == "condition" and item.live and not item.family), None)
    if first and not any(item.about for item in said):
        asked = filter(None, (_as_put(session.ledger, question, first) for question in settled))
        if about := " ".join(asked):
            session.record(Changed(lifecycle.as_answer(first, about)))


def keep_offers(session: Session, withdrawn: Sequence[Item]) -> None:
    """A refusal takes the offer that it turns down. A bare "no" would seem to be about whatever stands before it."""
    items = session.ledger.items
    for offer in (items[item.id] for item in withdrawn if (item.kind, item.source.role) == ("offer", "assistant")):
        if (refusal := items.get(offer.replaced_by or "")) and refusal.live and not refusal.about:
            session.record(Changed(lifecycle.as_answer(refusal, offer.source.quote)))


def accept_after_all(session: Session, segment: Item, offer: Item) -> None:
    """The user comes back to an offer that they turned down."""
    session.record(Changed(lifecycle.met(lifecycle.reinstated(offer, offer.seq, "unconfirmed"), segment.id)))
    session.record(Changed(lifecycle.as_assent(segment, offer.source.quote)))


def hand_on(session: Session, withdrawn: Sequence[Item]) -> None:
    """A corrected fragment keeps its question or offer, and a corrected choice takes the piece that is chosen now."""
    ledger = session.ledger
    for old in (ledger.items[item.id] for item in withdrawn if item.about):
        new = ledger.items.get(old.replaced_by or "")
        if new is None or not new.live or not old.about:
            continue
        asked = [item for item in ledger.items.values() if item.met_by == old.id and item.kind == "question"]
        for question in asked:
            session.record(Changed(lifecycle.met(question, new.id)))
        offered = any(
            old.id in (item.met_by, item.replaced_by) for item in ledger.items.values() if item.kind == "offer"
        )
        if (asked or offered) and not (new.about or new.is_remainder):
            session.record(Changed(lifecycle.as_answer(new, old.about)))
        piece = ledger.items[item_id(new.seq)].about if new.is_remainder and not asked else None
        if piece and any(reply.has_quote(piece) and reply.has_quote(old.about) for reply in ledger.replies()):
            session.record(Changed(lifecycle.as_assent(new, piece)))


def _leave_open(session: Session, segment: Item, asked: Item) -> None:
    """An undecided answer, such as "not sure yet", settles nothing, but means nothing without its question."""
    if segment.status == asked.status == "unconfirmed" and asked.source.role == "assistant" and not segment.about:
        session.record(Changed(lifecycle.as_answer(segment, asked.source.quote)))


def _answer(session: Session, answer: Answer) -> bool:
    ledger = session.ledger
    segment, target = ledger.items[answer.segment], ledger.items.get(answer.item)
    if (
        target
        and target.declared
        and target.status != "withdrawn"
        and (target.requirement or target.kind == "question")
    ):
        filled = fill(session, target, segment, answer)
        if filled and (asked := _as_put(ledger, ledger.items[target.id], segment) or "") not in (segment.about or ""):
            session.record(Changed(lifecycle.as_answer(segment, f"{segment.about or ''} {asked}".strip())))
        return filled
    if not target or target.status not in ("unconfirmed", "assumption"):
        return False
    if target.met_by and (not target.declared or target.met_by == segment.id):
        return False
    # A yes cannot accept what was only proposed after it.
    if target.kind in ("offer", "assumption") and not target.precedes(segment):
        return False
    session.record(Changed(lifecycle.met(target, segment.id)))
    if target.kind in ("offer", "assumption"):
        accepted = "; ".join(
            filter(None, (segment.about, target.source.quote if target.source.role == "assistant" else target.text))
        )
        session.record(Changed(lifecycle.as_assent(segment, accepted)))
    else:
        about = " ".join(filter(None, (segment.about, _as_put(ledger, target, segment)))) or None
        session.record(Changed(lifecycle.as_answer(segment, about)))
    return True


def _as_put(ledger: Ledger, question: Item, answer: Item) -> str | None:
    """The question's wording, unless the answer was volunteered and needs no help to be understood."""
    if question.source.role == "user" or (question.declared and answer.kind == "goal"):
        return None
    if question.source.role != "analyst":
        return question.text
    # Words of the analyst's that the user never saw must not end up in a confirmed item.
    replies = [text_of(m) for said in ledger.path.values() if said.is_reply for m in said.messages]
    wordings = (question.text, question.source.quote)
    return next((words for words in wordings if any(words in reply for reply in replies)), None)


def _pick(session: Session, pick: Pick) -> None:
    segment, reply = session.ledger.items[pick.segment], session.ledger.works.get(pick.reply)
    if not reply or segment.about or reply.node > segment.seq:
        return
    if reply.has_quote(pick.quote):
        session.record(Changed(lifecycle.as_assent(segment, _uncut(pick.quote, reply.text))))
    elif segment.kind not in ("goal", "standing"):
        session.record(Changed(lifecycle.as_choice_from(segment, reply)))


def _uncut(quote: str, reply: str) -> str:
    """The analyst sees a reply shortened, so its quote may begin or end within a word. Then the line is meant."""
    start = reply.index(quote)
    end = start + len(quote)
    if not any(reply[at - 1 : at + 1].isalnum() and " " in reply for at in (start, end) if 0 < at < len(reply)):
        return quote
    line = reply[reply.rfind("\n", 0, start) + 1 :].partition("\n")[0].strip()
    return line if quote in line and len(line) <= MAX_QUOTE_LENGTH else quote

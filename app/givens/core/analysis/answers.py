"""Answers to declared prerequisites. A field keeps one typed value, which is never older than the user's words."""

from givens.core.analysis.proposals import Answer
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Changed
from givens.core.ledger.items import Filled, Item, Requirement
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.haystack import Haystack
from givens.core.text.matching import clip, occurs, words_in

_LATEST_REPLIES = 4
_SHOWN = 80


def fill(session: Session, question: Item, segment: Item, answer: Answer) -> bool:
    """Returns whether the answer fits. One that does not opens the question again, since the old value is gone."""
    ledger, needs = session.ledger, question.requirement or Requirement("")
    if question.status == "confirmed":
        # A person has answered it over REST, and the reading can come later than that.
        if question.seq > segment.seq:
            return False
        question = lifecycle.asked_again(question, question.about or question.text)
    quote = answer.quote if occurs(answer.quote, segment.text) else ""
    given = answer.value.strip() or segment.text
    if needs.type == "text" and not needs.values and not _was_said(ledger, given, quoted=bool(quote)):
        if not quote:
            return False
        given = quote
    earlier = ledger.items.get(question.met_by or "")
    if earlier and earlier.id != segment.id and earlier.about:
        session.record(Changed(lifecycle.no_longer_answering(earlier, question.text)))
    if needs.misfit(given) or (value := needs.parse(given)) is None:
        session.record(Changed(lifecycle.answered_badly(question, clip(given, _SHOWN))))
        return False
    words = next((words for words in (quote, given) if occurs(words, segment.text)), "")
    session.record(Changed(lifecycle.met(question, segment.id, Filled(value, words) if needs.name else None)))
    return True


def _was_said(ledger: Ledger, text: str, *, quoted: bool) -> bool:
    """By the user, or in a reply that they may be agreeing to.

    With a true quote, only its words have to be found. Its figures may be in another form, as 19:00 is for "7 pm".
    """
    said = (item.text for item in reversed(ledger.items.values()) if item.is_stated)
    known = Haystack((*said, *(reply.text for reply in ledger.replies()[-_LATEST_REPLIES:])))
    return known.has_words(text) or (quoted and all(map(known.has_words, words_in(text))))


def after_correction(ledger: Ledger, question: Item, fallen: Item, new: str | None) -> Item:
    """A corrected answer is still an answer, if code can tell what it now says. The analyst may fill in any other."""
    needs, before, rest = question.requirement, question.answer, ledger.items.get(fallen.replaced_by or "")
    if rest is None or not (needs and (needs.name or needs.values or needs.type != "text")):
        return lifecycle.met(question, fallen.replaced_by if new else None)
    if before and fallen.removed and occurs(before.words, rest.text):
        return lifecycle.met(question, rest.id, before)
    given = _in_its_place(needs, before, fallen.removed, new) if new else None
    if given is None or (value := needs.parse(given)) is None:
        return lifecycle.met(question, None)
    if needs.misfit(given):
        return lifecycle.answered_badly(question, clip(given, _SHOWN))
    return lifecycle.met(question, rest.id, Filled(value, new or ""))


def _in_its_place(needs: Requirement, before: Filled | None, old: str | None, new: str) -> str | None:
    """With no `old`, the whole answer was withdrawn."""
    if needs.values:
        named = [value for value in needs.values if occurs(value.casefold(), new.casefold())]
        return named[0] if len(named) == 1 else None
    if old is None or (before and (old == before.words or needs.parse(old) == before.value)):
        return new
    is_part = before and needs.type == "text" and occurs(old, str(before.value))
    return str(before.value).replace(old, new, 1) if before and is_part else None

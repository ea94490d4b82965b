"""Attach the analyst's checks to the items that ask for them, and say which of them bind the next reply."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from icu4py.messageformat import MessageFormat

from givens.core.analysis.proposals import Proposal
from givens.core.checks.check import COUNTS, MAX_CHECKS, Check
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Changed
from givens.core.ledger.items import Item
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.haystack import Haystack
from givens.core.text.matching import occurs


def attach(session: Session, proposal: Proposal, speaking: Iterable[str]) -> None:
    """`speaking` are the segments in the user's own prose."""
    ledger = session.ledger
    language = proposal.language or ledger.language
    for item in map(ledger.items.__getitem__, speaking):
        proposed = dict.fromkeys(rule.check for rule in proposal.rules if rule.segment == item.id)
        if not (proposed and item.live and item.status == "confirmed"):
            continue
        # A phrase to begin or end with can be longer than a sentence.
        message = " ".join(other.text for other in ledger.current() if other.source.turn == item.source.turn)
        checks = [check for check in proposed if follows_from(check, item.statement, language, message)]
        # A changed rule spans as many goals as the old one did.
        stands = any(ledger.items[corrected].kind == "standing" for corrected in item.family)
        if checks:
            rule = lifecycle.labelled(item, "standing", None) if stands else item
            session.record(Changed(lifecycle.with_checks(rule, tuple(checks[:MAX_CHECKS]))))


def follows_from(check: Check, words: str, language: str | None, message: str = "") -> bool:
    """Whether the check's figures and its text are in `words`. "Under 100" is a `max` of 99, and "none" one of 0."""
    bounds = (bound for bound in (check.min, check.max) if bound is not None and bound > 1)
    if not all(any(_has_figure(words, near, language) for near in (n, n + 1, n - 1)) for n in bounds):
        return False
    # A mark such as the comma is asked for by its name.
    if check.kind not in ("text", "starts", "ends") or not any(map(str.isalnum, check.value or "")):
        return True
    return _squeezed(check.value or "") in _squeezed(f"{words} {message}")


def still_asked_for(item: Item, rest: Item, language: str | None) -> tuple[Check, ...]:
    """The checks that outlive a correction of their sentence: those whose own words are seen to be still there."""

    def is_quoted(check: Check) -> bool:
        return (
            max(check.min or 0, check.max or 0) > 1 if check.kind in COUNTS else check.kind not in ("case", "language")
        )

    return tuple(check for check in item.checks if is_quoted(check) and follows_from(check, rest.statement, language))


def binding(ledger: Ledger, proposal: Proposal, said: Sequence[Item]) -> tuple[str, ...]:
    """The newest message's own items, and earlier ones that the analyst names and no later one overrules."""
    named = {*proposal.binds, *(item.id for item in said)}
    # The analyst knew a sentence that this turn has corrected by its old id.
    items = [item for item in ledger.current() if item.checks and not named.isdisjoint((item.id, *item.family))]
    return tuple(item.id for item in items if not any(_overrules(later, item) for later in items))


def _overrules(later: Item, earlier: Item) -> bool:
    return later.source.turn > earlier.source.turn and any(
        new != old and _subject(new) == _subject(old) and _same_side(new, old)
        for new in later.checks
        for old in earlier.checks
    )


def _subject(check: Check) -> tuple[str, str]:
    return check.kind, (check.value or "").casefold() if check.kind == "text" else ""


def _same_side(new: Check, old: Check) -> bool:
    """A later `min` leaves an earlier `max` standing, if both can be met."""
    bounds = [(one.least, other.max) for one, other in ((new, old), (old, new))]
    apart = (new.min is None) != (old.min is None) and (new.max is None) != (old.max is None)
    return not apart or any(most is not None and least > most for least, most in bounds)


def _has_figure(words: str, number: int, language: str | None) -> bool:
    spelt = (_spelt_out(number, code) for code in {"en", language or "en"})
    return Haystack([words]).has_number(number) or any(occurs(form, words.casefold()) for form in spelt)


@lru_cache(maxsize=4096)
def _spelt_out(number: int, language: str) -> str:
    spelt = MessageFormat("{n, spellout}", language).format({"n": number}).replace("\xad", "").casefold()
    # People write "a hundred" as often as "one hundred".
    return spelt.rpartition(" ")[2] if number in (100, 1000) else spelt


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())

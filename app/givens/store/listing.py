"""What the list of sessions knows of a ledger: the current goal as a title, and every goal so far as words to find."""

import re
import unicodedata
from dataclasses import dataclass

from sqlalchemy import Text, bindparam, case, func

from givens.core.ledger.events import Added, Changed, Edited, GoalSet, Inserted, Returned, Withdrawn
from givens.core.ledger.session import Session
from givens.core.text.jsontext import printable
from givens.core.text.matching import clip
from givens.store.tables import sessions

_TITLE_LENGTH = 120
_SEARCHED_LENGTH = 1000
_ACCENTS = re.compile("[\u0300-\u036f]")

_WORDS = bindparam("words", type_=Text)
WITH_WORDS = case(
    (func.length(_WORDS) == 0, sessions.c.keywords),
    else_=func.replace(sessions.c.keywords, _WORDS, "", type_=Text) + _WORDS,
)
"""Earlier words stay, so that a session is found by a goal that it has left, on whichever branch."""


@dataclass(frozen=True, slots=True)
class Listing:
    title: str
    words: str


def folded(text: str) -> str:
    """Without case and accents. SQLite knows the case of ASCII only, and Postgres that of its locale."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", printable(text)).casefold())


def listing_of(session: Session) -> Listing | None:
    """None if the unsaved events cannot have changed a goal, which is so for most turns."""
    ledger, events = session.ledger, [entry.event for entry in session.unsaved]
    items = [event.item for event in events if isinstance(event, Added | Changed | Inserted)]
    goals = [item.text for item in items if item.kind == "goal"]
    # Until a goal has been read, the user's first words stand in for one.
    opening = bool(items) and ledger.turn.number <= 1
    if not (goals or opening or any(isinstance(event, Edited | GoalSet | Returned | Withdrawn) for event in events)):
        return None
    confirmed = [item for item in ledger.of_goal(ledger.goal) if item.status == "confirmed"]
    title = ledger.goal_text() or (confirmed[0].text if confirmed else "")
    texts = dict.fromkeys((title, *goals, *(item.text for item in confirmed if item.kind == "goal")))
    words = " ".join(word for text in texts for word in folded(text[:_SEARCHED_LENGTH]).split())
    return Listing(printable(clip(" ".join(title.split()), _TITLE_LENGTH)), f"\n{words}\n")

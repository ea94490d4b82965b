"""A goal as one message, such as a careful person would have written at once: the user's own sentences, with
corrections applied in place. A problem's one question comes last, where small models heed it best, unless later words
may change it: it would then seem to overrule them.

The sentences keep the user's order. Sorting them would make the answer depend less on that order, but would part "then"
and "them" from what they refer to.
"""

import re

from givens.core.ledger.items import Item, by_message
from givens.core.ledger.lifecycle import as_answer
from givens.core.ledger.state import Ledger
from givens.core.prompt import sections
from givens.core.prompt.changes import as_corrected, marked_as_applied
from givens.core.prompt.notes import Notes
from givens.core.prompt.phrases import Phrases, paragraphs, section
from givens.core.text.matching import numbers_in, says_again

_SPEAKER = re.compile(r"\W*[^\]>):：】\n]{1,40}[\]>):：】]")


def items_of(ledger: Ledger, turns: set[int]) -> list[Item]:
    """All that holds for the current goal, and whatever else was said in its `turns`."""
    scope = (ledger.goal, None)
    said = [i for i in ledger.items.values() if (i.goal in scope or i.source.turn in turns) and i.is_stated]
    # A sentence said again with another value takes the old one's place, or "then" and "them" would go astray.
    places: dict[str, int] = {}
    for old in ledger.withdrawn():
        new = ledger.items.get(old.replaced_by or "")
        in_a_list = "\n" in (old.lead or "")
        if new and old.source.role == new.source.role == "user" and says_again(new.text, old.text) and not in_a_list:
            places.setdefault(new.id, places.get(old.id, old.place))
    return sorted(said, key=lambda item: (places.get(item.id, item.place), item.seq))


def text(ledger: Ledger, said: list[Item], notes: Notes, phrases: Phrases, *, question_last: bool) -> str:
    standing = ledger.standing()
    rules = sections.standing_instructions(standing, phrases)
    said = [item for item in said if item not in standing]
    if not question_last:
        present = _present(ledger, said)
        earlier = sections.in_own_words([item for item in said if item not in present], phrases)
        return paragraphs(earlier, notes.text, rules, sections.in_own_words(present, phrases)) or phrases.go_on

    left = marked_as_applied(ledger, as_corrected(ledger, said), phrases)
    left = [_dated(ledger, item, phrases) for item in left]
    corrects = len(_present(ledger, left)) < len(_present(ledger, said))
    remarks, conditions, request = _arrange(ledger, left, corrects=corrects)
    settled = section(phrases.remarks, sections.in_own_words(remarks, phrases))
    asks_again = any(item.kind == "goal" for item in left) and bool(conditions) and not _present(ledger, request)
    if asks_again and not notes.text:
        own = sections.in_own_words([*conditions, *request], phrases)
    else:
        own = paragraphs(
            sections.in_own_words(conditions, phrases), notes.text, sections.in_own_words(request, phrases)
        )
    return paragraphs(settled, own, phrases.consider_all if asks_again else "", rules) or phrases.go_on


def _dated(ledger: Ledger, item: Item, phrases: Phrases) -> Item:
    """A result that an earlier question was about may not have outlived what has been said since."""
    is_earlier = item.kind == "goal" and item.source.turn < ledger.turn.number
    if not (item.about and is_earlier) or any(other.met_by == item.id for other in ledger.items.values()):
        return item
    return as_answer(item, f"{item.about} ({phrases.outdated})")


def _present(ledger: Ledger, said: list[Item]) -> list[Item]:
    return [item for item in said if item.source.turn == ledger.turn.number and item.source.role == "user"]


def _arrange(ledger: Ledger, said: list[Item], *, corrects: bool) -> tuple[list[Item], list[Item], list[Item]]:
    """Old remarks, the conditions, and the request. If this turn only adds a condition, that is the goal.

    `corrects`: this turn's correction has been applied in place, which settles the "That's wrong." beside it.
    """
    messages, present = by_message(said), _present(ledger, said)
    answered = {reply.turn for reply in ledger.replies()} | ({ledger.turn.number} if corrects else set())
    talk = (run for run in messages if run[0].kind == "remark" and run[0].source.turn in answered)
    remarks = [item for run in talk if all(item.kind == "remark" for item in run) for item in run]
    request, kinds = present, {item.kind for item in present}
    only_remarks = "remark" in kinds and not corrects and not kinds & {"condition", "material"}
    if not (only_remarks or kinds & {"goal", "revision", "assent", "unsorted"}):
        # Where there are several requests or steps, only their order says which conditions belong to which.
        asking = [run for run in messages if any(item.kind == "goal" for item in run)]
        is_whole = len(asking) == 1 and sum(run[0].source.turn == asking[0][0].source.turn for run in messages) == 1
        request = _movable(asking[0]) if is_whole else []
        request = [] if _may_be_changed(request, said) else request
    last = {item.id for item in request}
    remarks = [item for item in remarks if item.id not in last]
    placed = last | {item.id for item in remarks}
    return remarks, [item for item in said if item.id not in placed], request


def _movable(message: list[Item]) -> list[Item]:
    """The request in a message, if it can go last and leave it plain who said what."""
    if all(item.kind in ("goal", "remark") for item in message):
        return message
    # A message's first words may name its speaker, in whatever way the app has chosen.
    if message[0].kind == "goal" or _SPEAKER.match(message[0].text) or any(i.kind == "material" for i in message):
        return []
    return [item for item in message if item.kind == "goal"]


def _may_be_changed(request: list[Item], said: list[Item]) -> bool:
    """Whether words follow it, and it has figures of its own, or they correct it, or correct nobody knows what."""
    own = {id_ for item in request for id_ in (item.id, *item.family)}
    has_figures = any(numbers_in(item.text) for item in request)
    later = (item for item in said if request and item.place > request[-1].place)
    return any(
        has_figures or own.intersection(item.family) or (item.only_corrects and not item.family) for item in later
    )

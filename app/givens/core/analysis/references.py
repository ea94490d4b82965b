"""What a turn cannot do without: the replies that the analyst names, and those that code can see it use."""

from collections.abc import Sequence

from givens.core.analysis.proposals import Pick, Proposal
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.core.text.haystack import Haystack
from givens.core.text.matching import distinctive, occurs

_REPLIES_SEARCHED = 12
_TERMS_SEARCHED = 40


def referred_to(ledger: Ledger, proposal: Proposal, said: Sequence[Item], turn: int, system: str) -> tuple[str, ...]:
    """Replies, material and goals. `said` are the turn's segments, sorted and linked."""

    def exists(target: str) -> bool:
        item, work = ledger.items.get(target), ledger.works.get(target)
        return target in ledger.goals or bool(item and item.kind == "material") or bool(work and work.turn < turn)

    # What was found in a reply stands for that reply.
    found = (ledger.items[target] for target in proposal.refers_to if target in ledger.items)
    sources = (reply for item in found if item.source.role == "assistant" for reply in item.depends_on)
    # A problem keeps only the piece that was picked, which the user's segment now carries.
    is_problem = ledger.shape() == "problem"
    pieces = {item.id: item.about for item in said if item.about and is_problem}
    picked = (pick.reply for pick in proposal.picks if not _is_carried(pick, pieces))
    introducing = _introducing(ledger, said, turn, system) if is_problem else ()
    targets = list(filter(exists, dict.fromkeys((*proposal.refers_to, *sources, *picked, *introducing))))
    needs_one = proposal.alone is False or any(item.kind == "revision" or item.part for item in said)
    has_one = pieces or any(target in ledger.works for target in targets)
    if needs_one and not has_one and (last := ledger.last_reply(turn)):
        targets.append(last.id)
    return tuple(targets)


def _is_carried(pick: Pick, pieces: dict[str, str]) -> bool:
    return bool(pick.quote.strip()) and pick.quote in pieces.get(pick.segment, "")


def _introducing(ledger: Ledger, said: Sequence[Item], turn: int, system: str) -> list[str]:
    """The latest reply with each name or figure that the user now uses, and that only a reply has brought up."""
    terms = sorted({term for item in said for term in distinctive(item.text)})[:_TERMS_SEARCHED]
    replies = [reply for reply in ledger.replies()[-_REPLIES_SEARCHED:] if reply.turn < turn]
    used = {term: reply.id for reply in replies for term in terms if occurs(term, reply.text)}
    if not used:
        return []
    earlier = (item.text for item in ledger.items.values() if item.source.role == "user" and item.source.turn < turn)
    # To contradict a guess, one has to name it.
    guesses = (item.source.quote for item in ledger.withdrawn() if item.kind == "assumption")
    known = Haystack((system, *earlier, *guesses, *(item.about for item in said if item.about)))
    return [reply for term, reply in used.items() if not known.has_words(term)]

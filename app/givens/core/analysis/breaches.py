"""Whether a reply breaks the ledger. The analyst names the item and quotes the reply, and code checks the quote."""

from collections.abc import Iterator

from givens.core.analysis.proposals import ReplyProposal
from givens.core.gate.conditions import Condition, judge_reply
from givens.core.ledger.events import Broke
from givens.core.ledger.items import Item, Work
from givens.core.ledger.state import Ledger
from givens.core.prompt.changes import swaps_in
from givens.core.text.matching import occurrences

MAX_BREACHES = 4
_BINDING = ("goal", "condition", "standing", "revision", "assent")


def find_breaches(ledger: Ledger, reply: Work, proposal: ReplyProposal) -> list[Broke]:
    found: dict[str, Broke] = {}
    for claim in proposal.breaks:
        item = ledger.items.get(claim.item)
        quoted = reply.has_quote(claim.quote)
        if item and quoted and _bound(item, reply) and (not item.removed or occurrences(item.removed, claim.quote)):
            found.setdefault(item.id, Broke(reply.id, item.id, claim.quote))
    for breach in _old_values(ledger, reply):
        found.setdefault(breach.item, breach)
    for item in filter(None, map(ledger.items.get, proposal.unmet)):
        # A request that is repeated out of its place would be answered again.
        if item.status == "confirmed" and item.kind != "goal" and proposal.kind != "talk" and _bound(item, reply):
            found.setdefault(item.id, Broke(reply.id, item.id, None))
    # Where code has measured, its word stands.
    for judged in judge_reply(_binding(ledger, reply), reply.text):
        if judged.result == "unmet":
            found.setdefault(judged.condition.item, Broke(reply.id, judged.condition.item, None))
        elif judged.result == "met" and (claimed := found.get(judged.condition.item)) and claimed.quote is None:
            del found[claimed.item]
    return list(found.values())[:MAX_BREACHES]


def _binding(ledger: Ledger, reply: Work) -> list[Condition]:
    """Which checks bind is known only for the latest turn."""
    binds = ledger.turn.reading.binds if reply.turn == ledger.turn.number else ()
    items = (item for item in ledger.checked() if (item.declared or item.id in binds) and _bound(item, reply))
    return [Condition(item.id, item.statement, item.checks) for item in items]


def _bound(item: Item, reply: Work) -> bool:
    """Whether the model could have known of it."""
    known = item.source.turn < reply.turn if item.source.role == "assistant" else item.seq <= reply.as_of
    holds = item.status == "confirmed" and item.kind in _BINDING
    # A reply that is stale already was written before the withdrawal.
    fell = item.status == "withdrawn" and item.kind in (*_BINDING, "assumption") and not reply.stale
    return known and item.goal in (reply.goal, None) and (holds or fell)


def _old_values(ledger: Ledger, reply: Work) -> Iterator[Broke]:
    """A reply that has a corrected value and lacks the new one needs no analyst to be found out."""
    for item in ledger.withdrawn():
        if not (item.removed and _bound(item, reply)):
            continue
        for old, new in swaps_in(ledger, item):
            if new and occurrences(old, reply.text) and not _has_the_new(reply, old, new) and not _holds(ledger, old):
                yield Broke(reply.id, item.id, old)


def _has_the_new(reply: Work, old: str, new: str) -> bool:
    return any(occurrences(word, reply.text) for word in set(new.split()) - set(old.split()))


def _holds(ledger: Ledger, words: str) -> bool:
    return any(occurrences(words, item.text) for item in ledger.current() if not item.inserted)

"""Carry a proposal over to a ledger that another writer has moved on, where the same items have other ids."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from givens.core.analysis.proposals import Proposal
from givens.core.ledger.state import Ledger


def rebased(proposal: Proposal, read: Ledger, now: Ledger) -> Proposal:
    """`proposal` was made from `read`. What has no counterpart in `now` gets an id that no check will accept."""
    new_ids = {signature: id_ for id_, signature in _signatures(now).items()}
    ids = {id_: new_ids.get(signature, "?") for id_, signature in _signatures(read).items()}

    def new(id_: str) -> str:
        return ids.get(id_, id_ if id_ in read.goals else "?")

    return replace(
        proposal,
        labels=tuple(replace(x, segment=new(x.segment)) for x in proposal.labels),
        corrections=tuple(replace(x, segment=new(x.segment), item=new(x.item)) for x in proposal.corrections),
        answers=tuple(replace(x, segment=new(x.segment), item=new(x.item)) for x in proposal.answers),
        picks=tuple(replace(x, segment=new(x.segment), reply=new(x.reply)) for x in proposal.picks),
        reinstates=tuple(replace(x, segment=new(x.segment), target=new(x.target)) for x in proposal.reinstates),
        repeats=tuple(replace(x, segment=new(x.segment), target=new(x.target)) for x in proposal.repeats),
        refers_to=tuple(map(new, proposal.refers_to)),
        missing=tuple(replace(x, item=x.item and new(x.item)) for x in proposal.missing),
    )


def _signatures(ledger: Ledger) -> dict[str, Hashable]:
    things = [(item.id, (item.source.role, item.source.turn, item.text)) for item in ledger.items.values()]
    seen: Counter[Hashable] = Counter()
    signatures: dict[str, Hashable] = {}
    for id_, key in (*things, *((draft.id, ("draft", draft.turn, draft.text)) for draft in ledger.drafts.values())):
        seen[key] += 1
        signatures[id_] = (key, seen[key])
    return signatures

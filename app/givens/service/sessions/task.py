"""The current goal as a task for `givens eval`: what the user said that still holds, and nothing that was withdrawn."""

from itertools import groupby

from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger, in_order
from givens.core.prompt.changes import as_corrected
from givens.core.prompt.phrases import phrases_for
from givens.core.prompt.sections import in_own_words, quoted_reply


def shards_of(ledger: Ledger) -> list[str]:
    """One for each of the user's turns, with corrections applied in place, and one for each item entered over REST."""
    phrases = phrases_for(ledger)
    shards = []
    for _, group in groupby(_holding(ledger), key=lambda item: (item.source.role, item.source.turn)):
        items = list(group)
        # A reply that the user chose from is part of the task. Any other could give the answer away.
        chosen = [id_ for item in items if item.kind == "assent" and not item.about for id_ in item.depends_on]
        replies = [quoted_reply(ledger.works[id_], phrases) for id_ in dict.fromkeys(chosen) if id_ in ledger.works]
        shards.append("\n\n".join((*replies, in_own_words(items, phrases))))
    return [shard for shard in shards if shard.strip()]


def _holding(ledger: Ledger) -> list[Item]:
    own = ledger.stated(ledger.goal)
    if not any(item.kind == "material" for item in own):
        # Material belongs to the session, so the goal may be about what came before it.
        own += [item for item in ledger.items.values() if item.kind == "material" and item.is_stated and item.goal]
    said = in_order([*own, *ledger.stated(None)])
    return as_corrected(ledger, (item for item in said if item.kind != "remark" and not item.outdated))

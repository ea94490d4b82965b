"""What the user may change with a session's token: what they could by typing, and nothing that the app declared."""

from givens.core.ledger.events import Edited
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger
from givens.service.errors import RefusedError


def may_edit(ledger: Ledger, item: Item, change: Edited) -> bool:
    status = change.status or item.status
    if change.blocking is not None:
        return False
    if _is_the_users(ledger, item):
        return status in ("confirmed", "withdrawn")
    if item.declared:
        is_question = item.requirement is not None or item.kind == "question" or item.about is not None
        return is_question and item.status != "withdrawn" and status == "confirmed" and change.text is not None
    # The model's assumptions, offers and questions.
    return status == "confirmed" or (status == "withdrawn" and not item.blocking)


def refusal() -> RefusedError:
    return RefusedError(403, "forbidden", "A token may only answer a question, or change what the user said.")


def _is_the_users(ledger: Ledger, item: Item) -> bool:
    """An item that was reworded counts as entered over REST, and its earlier wording tells whose it was."""
    if item.source.role != "rest" or item.kind == "question" or item.requirement or item.blocking:
        return item.source.role == "user"
    wordings = (other for other in ledger.items.values() if other.replaced_by == item.id and other.place == item.place)
    return any(wording.source.role == "user" for wording in wordings)

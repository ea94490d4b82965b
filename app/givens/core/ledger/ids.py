"""The ids of a ledger's entries. They are stored and shown over REST, so their form never changes."""


def item_id(seq: int) -> str:
    """From the number of the event that made the item."""
    return f"i{seq}"


def reply_id(node: int) -> str:
    return f"r{node}"


def result_id(reply: str, number: int) -> str:
    return f"{reply}.{number}"


def goal_id(number: int) -> str:
    return f"g{number}"

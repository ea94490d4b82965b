"""Read a session that Givens exported, with every prompt written out or, in version 2, each message once."""

from typing import Any

from givens.evals.replay.conversations import Exchange, RowError, chat_of, reply_of
from givens.service.errors import RefusedError


def is_export(row: dict[str, Any]) -> bool:
    return "turns" in row and "session" in row


def exchanges_in_export(export: dict[str, Any]) -> tuple[Exchange, ...]:
    """Of a request that was repeated, only the last attempt."""
    turns, version = export["turns"], export.get("version", 1)
    if version not in (1, 2):
        raise RowError("only versions 1 and 2 of the export can be read")
    if version == 2 and not isinstance(export.get("messages"), list):
        raise RowError("the export has no list of `messages`")
    if not (isinstance(turns, list) and turns):
        raise RowError("the export has no turns")
    exchanges = []
    for at, turn in enumerate(turns):
        try:
            exchanges.append(_exchange(turn, export["messages"] if version == 2 else None))
        except (RefusedError, RowError) as error:
            raise RowError(f"in `turns[{at}]`, {error}") from None
    return tuple(exchanges)


def _exchange(turn: Any, table: list[Any] | None) -> Exchange:
    if not (isinstance(turn, dict) and isinstance(turn.get("received"), list)):
        raise RowError("`received` must list the messages that the client sent")
    received, reply, options = turn["received"], turn.get("reply"), turn.get("options")
    if table is not None:
        received = [message for span in received for message in _span(table, span)]
        reply = None if reply is None else _span(table, [reply, reply + 1] if type(reply) is int else None)[0]
    body = (options if isinstance(options, dict) else {}) | {"model": turn.get("model"), "messages": received}
    return Exchange(chat_of(body), reply_of(reply))


def _span(table: list[Any], span: Any) -> list[Any]:
    match span:
        case [int(start), int(end)] if 0 <= start <= end <= len(table):
            return table[start:end]
    raise RowError(f"`received` and `reply` must point into the export's {len(table)} `messages`")

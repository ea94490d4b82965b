"""Read a session that Givens exported, with every prompt written out or, in version 2, each message once."""

from typing import Any

from givens.evals.replay.conversations import LoggedRequest, RowError, chat_of, reply_of
from givens.service.errors import RefusedError


def is_export(row: dict[str, Any]) -> bool:
    return "turns" in row and "session" in row


def requests_in_export(export: dict[str, Any]) -> tuple[LoggedRequest, ...]:
    """Of a request that was repeated, only the last attempt."""
    turns, version = export["turns"], export.get("version", 1)
    if version not in (1, 2):
        raise RowError("only versions 1 and 2 of the export can be read")
    if not isinstance(turns, list):
        raise RowError("the export's `turns` must be a list")
    requests = []
    for at, turn in enumerate(turns):
        try:
            requests.append(_request(_written_out(turn, export) if version == 2 else turn))
        except (RefusedError, RowError) as error:
            raise RowError(f"in `turns[{at}]`, {error}") from None
    return tuple(requests)


def _request(turn: Any) -> LoggedRequest:
    if not (isinstance(turn, dict) and isinstance(turn.get("received"), list)):
        raise RowError("`received` must list the messages that the client sent")
    options = turn["options"] if isinstance(turn.get("options"), dict) else {}
    chat = chat_of(options | {"model": turn.get("model"), "messages": turn["received"]})
    return LoggedRequest(chat, reply_of(turn.get("reply")))


def _written_out(turn: Any, export: dict[str, Any]) -> Any:
    """Version 2 has ranges and indexes where the messages and the options would be."""
    if not (isinstance(turn, dict) and isinstance(turn.get("received"), list)):
        return turn
    return turn | {
        "received": [message for span in turn["received"] for message in _span(export, "messages", span)],
        "reply": _one(export, "messages", turn.get("reply")),
        "options": _one(export, "options", turn.get("options")),
    }


def _one(export: dict[str, Any], name: str, index: Any) -> Any:
    return None if index is None else _span(export, name, [index, index + 1] if isinstance(index, int) else None)[0]


def _span(export: dict[str, Any], name: str, span: Any) -> list[Any]:
    match export.get(name), span:
        case list(table), [int(start), int(end)] if 0 <= start <= end <= len(table):
            return table[start:end]
    raise RowError(f"an index does not point into the export's list of `{name}`")

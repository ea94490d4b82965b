"""Which headers cross the proxy, and those that it adds."""

from collections.abc import Mapping

from givens.formats.registry import KEY_HEADERS
from givens.service.turn.output import Marks

_HOP_BY_HOP = frozenset({"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "content-length"})
_NOT_SENT = _HOP_BY_HOP | {
    "host", "authorization", *KEY_HEADERS, "cookie", "accept-encoding", "expect", "origin", "referer", "forwarded",
    "x-real-ip", "x-goog-api-key",
}  # fmt: skip
_NOT_RETURNED = _HOP_BY_HOP | {
    "content-encoding", "date", "server", "set-cookie", "alt-svc", "strict-transport-security", "x-session-id",
}  # fmt: skip


def for_upstream(headers: Mapping[str, str]) -> dict[str, str]:
    own = ("x-givens-", "x-forwarded-", "proxy-", "sec-")
    return {name: value for name, value in headers.items() if name not in _NOT_SENT and not name.startswith(own)}


def sent_as_bearer(headers: Mapping[str, str], key: str | None) -> bool:
    return key is None or all(headers.get(name) != key for name in KEY_HEADERS)


def for_client(headers: Mapping[str, str]) -> dict[str, str]:
    own = ("x-givens-", "access-control-", "proxy-")
    kept = (name for name in headers if name not in _NOT_RETURNED and not name.startswith(own))
    return {name: headers[name] for name in kept if headers[name].isascii()}


def comments(marks: Marks, sent: Mapping[str, str]) -> bytes:
    """For what is known only once a stream's headers have gone. Clients skip a comment."""
    late = (f": {name}: {value}\n\n" for name, value in marks.headers.items() if sent.get(name) != value)
    return "".join(late).encode()

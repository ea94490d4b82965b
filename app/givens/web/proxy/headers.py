"""Which headers cross the proxy, and those that it adds."""

from collections.abc import Mapping

from givens.formats.registry import KEY_HEADERS
from givens.service.errors import RefusedError
from givens.service.turn.plan import BYPASS, Plan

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


def advice(error: RefusedError) -> dict[str, str]:
    """The SDKs would repeat some requests that can only fail again."""
    return {"x-should-retry": "false"} if error.status < 500 and error.status != 429 else {}


def bypassed(session_id: str, degraded: str | None) -> dict[str, str]:
    headers = {"x-session-id": session_id, "x-givens-action": BYPASS.action, "x-givens-reason": BYPASS.reason}
    return headers | {"x-givens-degraded": degraded} if degraded else headers


def marks(plan: Plan) -> dict[str, str]:
    headers = {
        "x-session-id": plan.session_id,
        "x-givens-action": plan.decision.action,
        "x-givens-reason": plan.decision.reason,
    }
    return headers | {"x-givens-degraded": ", ".join(plan.degraded)} if plan.degraded else headers

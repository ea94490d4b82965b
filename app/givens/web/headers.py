"""Which headers cross the proxy, and those that it adds."""

from collections.abc import Mapping

from givens.service.requests import Plan

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "content-length", "content-encoding"}
)
_NOT_SENT = _HOP_BY_HOP | {
    "host", "authorization", "x-api-key", "cookie", "accept-encoding", "expect", "origin", "referer", "forwarded",
    "x-real-ip",
}  # fmt: skip
_NOT_RETURNED = _HOP_BY_HOP | {"date", "server", "set-cookie", "alt-svc", "strict-transport-security", "x-session-id"}


def for_upstream(headers: Mapping[str, str]) -> dict[str, str]:
    own = ("x-givens-", "x-forwarded-", "proxy-", "sec-")
    return {name: value for name, value in headers.items() if name not in _NOT_SENT and not name.startswith(own)}


def for_client(headers: Mapping[str, str]) -> dict[str, str]:
    own = ("x-givens-", "access-control-", "proxy-")
    kept = (name for name in headers if name not in _NOT_RETURNED and not name.startswith(own))
    return {name: headers[name] for name in kept if headers[name].isascii()}


def marks(plan: Plan) -> dict[str, str]:
    headers = {
        "x-session-id": plan.session_id,
        "x-givens-action": plan.decision.action,
        "x-givens-reason": plan.decision.reason,
    }
    return headers | {"x-givens-degraded": ", ".join(plan.degraded)} if plan.degraded else headers

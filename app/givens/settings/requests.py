"""What a request says around its messages, at any door: the session, the mode and the profile."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast, get_args

from givens.core.chat.staged import set_aside
from givens.formats.base import Body
from givens.service.errors import RefusedError
from givens.service.ids import check_session_id
from givens.service.ports import Caller
from givens.service.records import Mode
from givens.service.turn.plan import Chat, TurnRequest
from givens.service.upstream import ACCOUNT_HEADERS
from givens.settings.loading import Settings

SESSION_HEADERS = (
    "x-session-id", "x-litellm-session-id", "helicone-session-id", "x-openwebui-chat-id", "thread-id", "session-id",
)  # fmt: skip

_CODEX_JOBS = ("compact", "memory_consolidation")
_TRUTH = {"true": True, "1": True, "false": False, "0": False, "": False}


def turn_request(headers: Mapping[str, str], body: Body, chat: Chat, caller: Caller, settings: Settings) -> TurnRequest:
    """The headers' names are in lower case."""
    profile = headers.get("x-givens-profile") or settings.default_profile
    if profile and profile not in settings.all_profiles:
        raise _bad_header("X-Givens-Profile", "names no profile in the configuration")
    proceed = _TRUTH.get(headers.get("x-givens-proceed", "").lower())
    if proceed is None:
        raise _bad_header("X-Givens-Proceed", "must be true or false")
    policy, mode = settings.all_profiles[profile] if profile else settings.policy, mode_of(headers)
    return TurnRequest(
        replace(chat, messages=set_aside(chat.messages, policy.staged)) if policy.staged else chat,
        caller,
        session_id_of(headers, body),
        "off" if headers.get("x-openai-subagent") in _CODEX_JOBS else mode,
        policy=policy,
        profile=profile,
        proceed=proceed,
        window=settings.window(chat.model),
        account={name: headers[name] for name in ACCOUNT_HEADERS if name in headers},
    )


def mode_of(headers: Mapping[str, str]) -> Mode | None:
    mode = headers.get("x-givens-mode", "").lower()
    if mode and mode not in get_args(Mode):
        raise _bad_header("X-Givens-Mode", "must be enforce, shadow or off")
    return cast(Mode, mode) or None


def session_id_of(headers: Mapping[str, str], body: Body) -> str | None:
    named = next((headers[name] for name in SESSION_HEADERS if headers.get(name)), body.get("session_id"))
    if not named and (named := headers.get("x-claude-code-session-id")):
        # Each of its subagents holds a conversation of its own.
        named = ".".join(filter(None, (named, headers.get("x-claude-code-agent-id"))))
    return None if named in (None, "") else check_session_id(named)


def _bad_header(name: str, problem: str) -> RefusedError:
    return RefusedError(400, "invalid_header", f"{name} {problem}.", name)

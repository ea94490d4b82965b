"""What the settings say about one request: its policy, and its model's window."""

from dataclasses import replace

from givens.core.chat.staged import set_aside
from givens.service.errors import RefusedError
from givens.service.turn.plan import TurnRequest
from givens.settings.loading import Settings


def configured(request: TurnRequest, settings: Settings) -> TurnRequest:
    chat, profile = request.chat, request.profile or settings.default_profile
    if profile and profile not in settings.all_profiles:
        raise RefusedError(400, "invalid_value", "The configuration has no such profile.", "profile")
    policy = settings.all_profiles[profile] if profile else settings.policy
    chat = replace(chat, messages=set_aside(chat.messages, policy.staged)) if policy.staged else chat
    return replace(request, chat=chat, policy=policy, profile=profile, window=settings.window(chat.model))

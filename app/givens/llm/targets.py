"""Where a model's name leads. Only the configuration chooses an address or a key, never a client."""

import os
from dataclasses import dataclass, field, replace

from givens.settings import Settings

OPENAI = "https://api.openai.com/v1"

PROVIDERS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "cohere": "COHERE_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "groq": "GROQ_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "xai": "XAI_API_KEY",
}
"""Those that a client may name as `provider/model`, each with the variable that holds the proxy's own key."""


@dataclass(frozen=True, slots=True)
class Target:
    model: str
    url: str | None
    provider: str | None = None
    """Set if LiteLLM has to translate."""
    key: str | None = field(default=None, repr=False)


def target_for(settings: Settings, model: str, requested: str, client_key: str | None) -> Target:
    """The client's key goes only where the model that it `requested` lives, and only if the proxy has none."""
    target, home = _configured(settings, model), _configured(settings, requested)
    at_home = (target.url, target.provider) == (home.url, home.provider)
    return replace(target, key=client_key) if target.key is None and at_home else target


def _configured(settings: Settings, model: str) -> Target:
    own_key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
    upstream = Target(model, settings.upstream or OPENAI, key=own_key)
    if named := settings.models.get(model):
        if named.url or named.provider:
            return Target(named.model or model, named.url, named.provider, named.secret)
        return replace(upstream, model=named.model or model, key=named.secret or own_key)
    provider, _, name = model.partition("/")
    # Gateways have names like these too, so an upstream that was set explicitly gets them all.
    if name and provider in PROVIDERS and settings.upstream is None:
        return Target(name, None, provider, os.environ.get(PROVIDERS[provider]))
    return upstream

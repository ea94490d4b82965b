"""Where a model's name leads. Only the configuration chooses an address or a key, never a client."""

import os
import re
from dataclasses import dataclass, field, replace

from givens.service.errors import RefusedError
from givens.settings import Settings

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"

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

CLOUDS = ("bedrock", "sagemaker", "vertex_ai")
"""The providers whose names start so take the machine's cloud credentials, and need no key."""

_BEDROCK_KEYS = ("ABSK", "bedrock-api-key-")
_ANTHROPIC_KEY = "sk-ant-"
# Some providers put the model's name into the URL.
_NAME = re.compile(r"\w[\w.:@+-]*(/\w[\w.:@+-]*)*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Target:
    model: str
    url: str | None
    provider: str | None = None
    """Set if LiteLLM has to translate Chat Completions."""
    key: str | None = field(default=None, repr=False)
    formats: frozenset[str] | None = None
    """None if they are not known."""
    own_key: bool = True
    """The key is not the client's."""
    home: bool = True
    """It is the server of the model that the client asked for."""
    region: str | None = None
    project: str | None = None

    @property
    def is_cloud(self) -> bool:
        return (self.provider or "").startswith(CLOUDS)


def target_for(
    settings: Settings, model: str, requested: str, client_key: str | None, *, anthropic: bool = False
) -> Target:
    """The client's key goes only where the model that it `requested` lives, and only if the proxy has none.

    `anthropic`: the client is one of Anthropic's, and so is its key unless the configuration says otherwise.
    """
    target = _configured(settings, model, anthropic)
    home = target if requested == model else _configured(settings, requested, anthropic)
    if (target.url, target.provider) != (home.url, home.provider):
        return replace(target, home=False)
    if settings.upstream is None and target.url == OPENAI and (client_key or "").startswith(_ANTHROPIC_KEY):
        return target
    # An SDK insists on some key, and Bedrock would try it in place of the machine's credentials.
    if target.key is None and (not target.is_cloud or (client_key or "").startswith(_BEDROCK_KEYS)):
        return replace(target, key=client_key, own_key=False)
    return target


def _configured(settings: Settings, model: str, anthropic: bool) -> Target:
    named = settings.models.get(model)
    if named is None:
        return _unnamed(settings, model, anthropic)
    name = named.model or model
    if named.provider:
        target = replace(_at_provider(named.provider, name, named.url), region=named.region, project=named.project)
    else:
        target = Target(name, named.url) if named.url else _unnamed(settings, name, anthropic)
    return replace(target, key=named.secret or target.key, formats=named.formats or target.formats)


def _unnamed(settings: Settings, model: str, anthropic: bool) -> Target:
    # Gateways have names like `provider/model` too, so an upstream that was set explicitly gets them all.
    if settings.upstream is None:
        provider, _, name = model.partition("/")
        if model.startswith("claude-") or (anthropic and not model):
            return _at_provider("anthropic", model, None)
        if name and provider in PROVIDERS:
            if not _NAME.fullmatch(name):
                raise RefusedError(
                    400, "invalid_value", "`model` is not a name that a provider's model can have.", "model"
                )
            return _at_provider(provider, name, None)
    key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
    return Target(model, settings.upstream or OPENAI, None, key, settings.upstream_formats)


def _at_provider(provider: str, model: str, url: str | None) -> Target:
    """The provider's usual variable holds a key for its usual address, and no other."""
    key = None if url else os.environ.get(PROVIDERS.get(provider, "")) or None
    if provider == "anthropic":
        # Not ANTHROPIC_BASE_URL: that is how an app is pointed at this proxy.
        url = (url or os.environ.get("ANTHROPIC_API_BASE") or ANTHROPIC).rstrip("/").removesuffix("/v1") + "/v1"
    return Target(model, url, provider, key)

"""Settings for reaching models."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from givens.formats.registry import FORMATS
from givens.service.models import listing

_EXTRAS = {"bedrock": ("bedrock", "boto3"), "vertex_ai": ("vertex", "google.auth")}


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "?" in url or "#" in url or parts.port == 0:
        raise ValueError("it must be a base URL such as https://api.openai.com/v1")
    if "@" in parts.netloc:
        raise ValueError("it must not hold a user name or a password")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_check_url)]
if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(wire.name for wire in FORMATS.values())]
Formats = Annotated[frozenset[FormatName], Field(min_length=1)]


class NamedModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None
    """Its name at the provider, if that differs."""
    url: BaseUrl | None = None
    """Its base URL, if that is not the upstream."""
    provider: str | None = None
    """LiteLLM's name for a provider that is not OpenAI-compatible."""
    formats: Formats | None = None
    """The wire formats that its server speaks. By default they are found out."""
    key: SecretStr | None = None
    """Its key."""
    key_env: str | None = None
    """The variable that holds its key."""
    context_window: PositiveInt | None = None
    """Its window, in tokens."""
    region: str | None = None
    """At Bedrock or Vertex AI."""
    project: str | None = None
    """At Vertex AI."""

    @model_validator(mode="after")
    def _check_extra(self) -> Self:
        for provider, (extra, package) in _EXTRAS.items():
            if (self.provider or "").startswith(provider) and not (
                find_spec(package.partition(".")[0]) and find_spec(package)
            ):
                raise ValueError(f"the provider {self.provider} needs `pip install 'givens[{extra}]'`")
        return self

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if self.key_env and not os.environ.get(self.key_env):
            raise ValueError(f"the environment variable {self.key_env} is not set")
        return self

    def listed_as(self, name: str) -> str:
        return "/".join(filter(None, (self.provider, self.model or name)))

    @property
    def secret(self) -> str | None:
        return self.key.get_secret_value() if self.key else os.environ.get(self.key_env or "")


class ProviderSettings(BaseModel):
    upstream: BaseUrl | None = None
    """An OpenAI-compatible base URL. Unset: OpenAI, or the provider in a name such as `gemini/…`."""
    upstream_key: SecretStr | None = None
    """The proxy's own key for the upstream. Unset, each client's key is passed on."""
    open_routes: tuple[str, ...] = ()
    """Routes such as `files`, or `*`, that any access key may use on the proxy's own provider key."""
    upstream_formats: Formats | None = None
    """Those that the upstream speaks. Unset, they are found out."""
    upstream_timeout: PositiveFloat = 600
    """Seconds that the upstream may stay silent."""
    retries: int = Field(2, ge=0, le=10)
    """When the upstream is busy or unreachable, and the client has seen nothing yet."""
    context_window: PositiveInt | None = None
    """In tokens. Unset, it is taken from LiteLLM's table."""
    models: dict[str, NamedModel] = {}
    """Models with an address or a key of their own."""
    tag_upstream_calls: bool = False
    """Send each call's session and role upstream, in `X-Givens-Session` and `X-Givens-Role`."""

    def window(self, model: str) -> int | None:
        named = self.models.get(model)
        chosen = (named.context_window if named else None) or self.context_window
        return chosen or listing(named.listed_as(model) if named else model).window

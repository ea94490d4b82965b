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
    provider: str | None = None
    """LiteLLM's name for a provider that is not OpenAI-compatible."""
    formats: Formats | None = None
    """The wire formats that its server speaks. By default they are found out."""
    key: SecretStr | None = None
    key_env: str | None = None
    context_window: PositiveInt | None = None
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
    upstream_key: SecretStr | None = None
    open_routes: tuple[str, ...] = ()
    upstream_formats: Formats | None = None
    upstream_timeout: PositiveFloat = 600
    retries: int = Field(2, ge=0, le=10)
    context_window: PositiveInt | None = None
    models: dict[str, NamedModel] = {}
    tag_upstream_calls: bool = False

    def window(self, model: str) -> int | None:
        named = self.models.get(model)
        chosen = (named.context_window if named else None) or self.context_window
        return chosen or listing(named.listed_as(model) if named else model).window

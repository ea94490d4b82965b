"""Settings for a receiver of webhooks."""

import os
from typing import Self, get_args

from pydantic import BaseModel, ConfigDict, HttpUrl, SecretStr, model_validator

from givens.service.webhooks import EventType


class Receiver(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    url: HttpUrl
    """Redirects are not followed."""
    secret: SecretStr | None = None
    """As Standard Webhooks has it: `whsec_`, and 24 to 64 random bytes in base64."""
    secret_env: str | None = None
    """The variable that holds the secret."""
    events: frozenset[EventType] = frozenset(get_args(EventType))
    """By default, all."""

    @property
    def signing_secret(self) -> str:
        return self.secret.get_secret_value() if self.secret else os.environ.get(self.secret_env or "", "")

    @model_validator(mode="after")
    def _check_secret(self) -> Self:
        from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

        try:
            Webhook(self.signing_secret)
        except (ValueError, EmptyWebhookSecretError):
            raise ValueError("secret, or the variable in secret_env, should be whsec_ and then base64") from None
        return self

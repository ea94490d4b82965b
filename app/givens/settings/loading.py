"""Settings. An option on the command line beats `GIVENS_NAME` in the environment, which beats the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PositiveFloat,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict
from pydantic_settings import SettingsError as EnvironmentSettingsError

from givens.core.policy import Policy
from givens.settings.monitoring import MonitoringSettings
from givens.settings.operations import OperationSettings
from givens.settings.providers import ProviderSettings

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_LOCAL_DEFAULTS = {"analyst_style": "questions", "analyst_timeout": 300, "context_window": 8192}


class SettingsError(Exception):
    """One sentence that names the setting and what is wrong with it."""


Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseSettings, OperationSettings, ProviderSettings, MonitoringSettings):
    model_config = SettingsConfigDict(
        env_prefix="GIVENS_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    local: bool = False
    local_model: str = LOCAL_MODEL

    analyst_model: str | None = None
    analyst_style: Literal["json", "questions"] = "json"
    analyst_timeout: PositiveFloat = 20

    mode: Literal["enforce", "shadow", "off"] = "enforce"
    enforce_share: Share = 1
    shadow_sample: Share = 0
    policy: Policy = Policy()
    profiles: dict[str, Policy] = {}


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    """Options that are None were not given."""
    config = config or (Path(path) if (path := os.environ.get("GIVENS_CONFIG")) else None)
    try:
        values = _merged(_read(config) if config else {}, EnvSettingsSource(Settings)())
        values |= {name: value for name, value in options.items() if value is not None}
        if isinstance(profiles := values.get("profiles"), dict):
            values["profiles"] = {name: _merged(values.get("policy", {}), own) for name, own in profiles.items()}
        settings = Settings(**values)
        return Settings(**_LOCAL_DEFAULTS | values) if settings.local else settings
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise SettingsError(f"There is no setting named {name}.") from None
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise SettingsError(f"The setting {name} is not valid: {problem}.") from None
    except EnvironmentSettingsError as error:
        raise SettingsError(f"A GIVENS_ variable in the environment is not valid: {error}.") from None


def _read(config: Path) -> dict[str, Any]:
    try:
        raw = config.read_bytes()
        # Notepad and PowerShell save UTF-8 with a mark, or UTF-16.
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        values = tomllib.loads("\n".join(text.splitlines()))
    except OSError as error:
        raise SettingsError(f"Cannot read {config}: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"Cannot read {config}: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{config} is not valid TOML: {error}.") from None
    return {name.lower().replace("-", "_"): value for name, value in values.items()}


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: _merged(base.get(name), value) for name, value in over.items()}

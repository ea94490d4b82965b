"""Settings. An option on the command line beats `GIVENS_NAME` in the environment, which beats the TOML file."""

import os
import re
import tomllib
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from givens.core.gate.policy import Policy
from givens.service.models import AnalystStyle, style_by_name
from givens.settings.client_profiles import client_profiles
from givens.settings.cost import CostSettings
from givens.settings.monitoring import MonitoringSettings
from givens.settings.operations import OperationSettings
from givens.settings.providers import ProviderSettings

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_LOCAL_DEFAULTS = {"analyst_style": "questions", "analyst_timeout": 300, "context_window": 8192}
_LISTS = ("allowed_hosts", "allowed_origins", "upstream_formats", "open_routes")
"""In the environment these take commas as well as JSON."""
_REMOVED = {
    "speculate": "a turn waits for the analyst only if the reading could change it",
    "max_nesting": "a request's JSON may have 100 levels",
    "metrics_models": "20 models get a label, besides those in `models`",
    "when_analyst_busy": "a turn that finds the analyst busy is answered unread",
}
_SHAPES = {
    **dict.fromkeys(("tuple_type", "list_type", "frozen_set_type"), "it should be a list"),
    **dict.fromkeys(("dict_type", "model_type"), "it should be a table"),
    "string_type": "it should be a text in quotes",
}


class SettingsError(Exception):
    """One sentence that names the setting and what is wrong with it."""


Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseSettings, OperationSettings, CostSettings, ProviderSettings, MonitoringSettings):
    model_config = SettingsConfigDict(
        env_prefix="GIVENS_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
    )

    local: bool = False
    """Run a small model on this machine as the upstream."""
    local_model: str = LOCAL_MODEL
    """By its name on Hugging Face."""

    analyst_model: str | None = None
    """The model that reads each turn. Unset, the request's own."""
    analyst_style: AnalystStyle | None = None
    """One form a turn, or closed questions for a small model. Unset, it goes by the model's name."""
    analyst_reasoning_effort: str | None = None
    """Unset, the lowest that its server takes."""
    analyst_timeout: PositiveFloat = 20
    """Seconds, after which the turn is answered unread. 300 with `local`."""

    mode: Literal["enforce", "shadow", "off"] = "enforce"
    """For requests without `X-Givens-Mode`."""
    enforce_share: Share = 1
    """The share of sessions that `enforce` applies to. The others run in shadow."""
    shadow_sample: Share = 0
    """In shadow, the share of would-be restarts whose brief is also answered, for comparison."""
    policy: Policy = Policy()
    """For requests with no profile."""
    profiles: dict[str, Policy] = {}
    """Named policies. Each takes the keys that it lacks from `policy`."""
    default_profile: str | None = None
    """For requests that name none."""

    @cached_property
    def all_profiles(self) -> dict[str, Policy]:
        """A configured profile replaces a built-in one of the same name."""
        return client_profiles(self.policy) | self.profiles

    @model_validator(mode="after")
    def _check_default_profile(self) -> Self:
        if self.default_profile and self.default_profile not in self.all_profiles:
            raise ValueError(f"default_profile should be one of {', '.join(self.all_profiles)}")
        return self

    def style_for(self, requested_model: str) -> AnalystStyle:
        """How the analyst is asked about a request for that model."""
        if self.analyst_style:
            return self.analyst_style
        model = self.analyst_model or requested_model
        named = self.models.get(model)
        return style_by_name(named.model if named and named.model else model)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`load_settings` reads the environment, since profiles inherit from what it and the file say together."""
        return (init_settings,)


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    """Options that are None were not given."""
    config = config or (Path(path) if (path := os.environ.get("GIVENS_CONFIG")) else None)
    try:
        values = _merged(read_toml(config) if config else {}, _Environment(Settings)())
        values |= {name: value for name in _REMOVED if (value := os.environ.get(f"GIVENS_{name.upper()}"))}
        values |= {name: value for name, value in options.items() if value is not None}
        if isinstance(profiles := values.get("profiles"), dict):
            values["profiles"] = {name: _merged(values.get("policy", {}), own) for name, own in profiles.items()}
        # BaseSettings would take these for instructions of its own.
        if private := next((name for name in values if name.startswith("_")), None):
            raise SettingsError(f"There is no setting named {private}.")
        settings = Settings(**values)
        return Settings(**_LOCAL_DEFAULTS | values) if settings.local else settings
    except ValidationError as error:
        raise SettingsError(_sentence(error.errors()[0])) from None


class _Environment(EnvSettingsSource):
    def prepare_field_value(self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool) -> Any:
        # Kubernetes and Docker's links set GIVENS_PORT to the address of a service named givens.
        if field_name == "port" and isinstance(value, str) and re.match(r"(tcp|udp|sctp)://", value):
            return None
        if isinstance(value, str) and field_name in _LISTS and not value.lstrip().startswith("["):
            return [part.strip() for part in value.split(",") if part.strip()]
        try:
            return super().prepare_field_value(field_name, field, value, value_is_complex)
        except ValueError:
            raise SettingsError(f"A list or a table in GIVENS_{field_name.upper()} should be JSON.") from None


def _sentence(error: ErrorDetails) -> str:
    """It never repeats the value, which may be a key."""
    name = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"]).lstrip(".")
    if name in _REMOVED:
        return f"The setting {name} has been removed: {_REMOVED[name]}. Delete it."
    if error["type"] == "extra_forbidden":
        return f"There is no setting named {name}{_hint(error['loc'])}."
    if error["type"] == "missing":
        return f"The setting {name} is missing."
    problem = _SHAPES.get(error["type"]) or error["msg"].removeprefix("Value error, ").partition(", unable to")[0]
    problem = re.sub(r"^(Input|String|Tuple) should", "it should", problem).rstrip(".")
    return f"The setting {name} is not valid: {problem}." if name else f"The settings are not valid: {problem}."


def _hint(place: tuple[int | str, ...]) -> str:
    word, nested = str(place[-1]), len(place) > 1
    if nested and word in Settings.model_fields:
        return f"; {word} belongs above the file's first [table]"
    if not nested and word in Policy.model_fields:
        return f"; {word} belongs under [policy]"
    in_policy = place[:-1] == ("policy",) or (place[0] == "profiles" and len(place) == 3)
    known = Policy.model_fields if in_policy else {} if nested else Settings.model_fields
    return "".join(f"; the nearest is {near}" for near in get_close_matches(word, known, n=1, cutoff=0.7))


def read_toml(config: Path) -> dict[str, Any]:
    try:
        raw = config.expanduser().read_bytes()
        # Notepad and PowerShell save UTF-8 with a mark, or UTF-16.
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        values = tomllib.loads(re.sub(r"\r\n?", "\n", text))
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

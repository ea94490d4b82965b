"""What a model's tokens cost, by the configuration or else by LiteLLM's table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from givens.service.records import Usage

_TABLE = "model_prices_and_context_window_backup.json"
_TEXT_MODES = ("chat", "responses", "completion")


@dataclass(frozen=True, slots=True)
class Price:
    """In US dollars for one token."""

    input: float
    cached_input: float
    output: float

    def of(self, usage: Usage) -> float:
        cached = min(usage.cached, usage.prompt)
        return (usage.prompt - cached) * self.input + cached * self.cached_input + usage.completion * self.output


@dataclass(frozen=True, slots=True)
class Prices:
    overrides: Mapping[str, Price] = field(default_factory=dict)
    """By name, in lower case."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """For a name that the configuration gives a model, the provider's own."""

    def of(self, model: str | None) -> Price | None:
        name = (model or "").lower()
        real = self.aliases.get(model or "", name).lower()
        chosen = self.overrides.get(name) or self.overrides.get(real) or self.overrides.get(real.partition("/")[2])
        return chosen or listed_prices().get(real)

    def cost(self, model: str | None, usage: Usage) -> float | None:
        """None if the model has no price."""
        price = self.of(model)
        return price.of(usage) if price else None


@cache
def listed_prices() -> dict[str, Price]:
    """The table that LiteLLM ships, read as a file: importing LiteLLM takes seconds, and fetches a newer table."""
    package = find_spec("litellm")
    assert package is not None
    assert package.origin is not None
    table = json.loads(Path(package.origin).with_name(_TABLE).read_bytes(), object_hook=_priced)
    found = {name.lower(): entry for name, entry in table.items() if isinstance(entry, tuple)}
    # Gateways say `openai/gpt-4o` where the table says `gpt-4o`.
    prefixed = {f"{provider}/{name}": price for name, (provider, price) in found.items() if "/" not in name}
    return prefixed | {name: price for name, (_, price) in found.items()}


def _priced(entry: dict[str, Any]) -> tuple[str, Price] | dict[str, Any] | None:
    """Called for each object as it is parsed, so that the whole table is never in memory."""
    if "litellm_provider" not in entry:
        return entry
    fresh, output = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    if entry.get("mode") not in _TEXT_MODES or fresh is None or output is None:
        return None
    return entry["litellm_provider"], Price(fresh, entry.get("cache_read_input_token_cost") or fresh, output)

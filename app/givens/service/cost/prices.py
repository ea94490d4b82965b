"""What a model's tokens cost, by the configuration or else by LiteLLM's table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from givens.service.models import Price, listing
from givens.service.records import Usage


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
        return chosen or listing(real).price

    def cost(self, model: str | None, usage: Usage) -> float | None:
        """None if the model has no price."""
        price = self.of(model)
        return price.of(usage) if price else None

"""Settings for the bill, and for the analyst's budget."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

from givens.service.cost.prices import Prices
from givens.service.models import Price
from givens.settings.providers import ProviderSettings

_MILLION = 1_000_000


class ModelPrice(BaseModel):
    """In US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: NonNegativeFloat
    """The prompt."""
    output: NonNegativeFloat
    """The reply."""
    cached_input: NonNegativeFloat | None = None
    """By default, as `input`."""

    def per_token(self) -> Price:
        cached = self.input if self.cached_input is None else self.cached_input
        return Price(self.input / _MILLION, cached / _MILLION, self.output / _MILLION)


class CostSettings(ProviderSettings):
    prices: dict[str, ModelPrice] = Field({})
    """By model. They beat LiteLLM's table."""
    analyst_budget_tokens: NonNegativeInt | None = None
    """For each key and day. Past it, turns pass unread."""
    analyst_budget_usd: NonNegativeFloat | None = None
    """The same, in US dollars."""

    def price_list(self) -> Prices:
        aliases = {name: named.listed_as(name) for name, named in self.models.items()}
        return Prices({name.lower(): price.per_token() for name, price in self.prices.items()}, aliases)

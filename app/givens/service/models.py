"""What is known of a model before it is called: from LiteLLM's table, and failing that from its name."""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeAlias

from givens.service.records import Usage

AnalystStyle: TypeAlias = Literal["json", "questions"]

_MAX_SMALL_BILLIONS = 4
# "3b", "1.7B", "e2b", "8x7b" and "360m". One or two digits before an "m" are a context length.
_SIZE = re.compile(r"(?<![a-z\d])e?(?:(?:(?P<experts>\d+)x)?(?P<billions>\d+(?:\.\d+)?)b|\d{3}m)(?![a-z\d])")
# Small, though the name has no size. Ollama's default tags are among them.
_SMALL = re.compile(r"smollm|tinyllama|phi-?[34](\.5)?[-:]mini|(^|/)(llama3\.2|phi3(\.5)?|gemma3n?)(:latest)?$")
# Such a model thinks before every reply, so one form is much quicker than many questions.
# SmolLM3 can think too, but is left out: with its thinking off, it cannot fill in the form at all.
_THINKS = re.compile(r"think|reason|qwen3(?!.*instruct)|(?<![a-z\d])r1(?![a-z\d])")
_TABLE = "model_prices_and_context_window_backup.json"
_TEXT_MODES = ("chat", "responses", "completion")
_LOWEST_EFFORTS = ("none", "minimal", "low")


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
class Listing:
    """The defaults are those of a model that the table lacks."""

    provider: str = ""
    price: Price | None = None
    window: int | None = None
    efforts: tuple[str, ...] = _LOWEST_EFFORTS
    """The lowest reasoning efforts that it may take, lowest first."""
    takes_temperature: bool = True


def listing(model: str) -> Listing:
    """By the provider's name for it, with or without `provider/` in front."""
    table, name = listed_models(), model.lower()
    if name in table:
        return table[name]
    # A gateway's price is its own, but the model is the same.
    found = table.get(name.partition("/")[2]) or table.get(name.rpartition("/")[2]) or Listing()
    return Listing(found.provider, None, found.window, found.efforts, found.takes_temperature)


@cache
def listed_models() -> dict[str, Listing]:
    """The table that LiteLLM ships, read as a file: importing LiteLLM takes seconds, and fetches a newer table."""
    package = find_spec("litellm")
    assert package is not None
    assert package.origin is not None
    table = json.loads(Path(package.origin).with_name(_TABLE).read_bytes(), object_hook=_listed)
    found = {name.lower(): entry for name, entry in table.items() if isinstance(entry, Listing)}
    # Gateways say `openai/gpt-4o` where the table says `gpt-4o`.
    return {f"{entry.provider}/{name}": entry for name, entry in found.items() if "/" not in name} | found


def _listed(entry: dict[str, Any]) -> Listing | dict[str, Any] | None:
    """Called for each object as it is parsed, so that the whole table is never in memory."""
    if "litellm_provider" not in entry:
        return entry
    if entry.get("mode") not in _TEXT_MODES:
        return None
    fresh, output = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    cached = entry.get("cache_read_input_token_cost")
    efforts = tuple(name for name in _LOWEST_EFFORTS if entry.get(f"supports_{name}_reasoning_effort", True))
    return Listing(
        entry["litellm_provider"],
        None if fresh is None or output is None else Price(fresh, cached or fresh, output),
        int(entry.get("max_input_tokens") or 0) or None,
        ("low",) if entry.get("thinking_always_on") else efforts,
        entry.get("supports_sampling_params", True),
    )


def style_by_name(model: str) -> AnalystStyle:
    """Closed questions for a model that is known to be small, and the form for any other."""
    name = model.casefold()
    sizes = [int(size["experts"] or 1) * float(size["billions"] or 1) for size in _SIZE.finditer(name)]
    small = max(sizes) <= _MAX_SMALL_BILLIONS if sizes else _SMALL.search(name)
    return "questions" if small and not _THINKS.search(name) else "json"

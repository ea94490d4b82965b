"""What a run is asked to do."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from givens.evals.settings import Setting
from givens.evals.tasks import SHIPPED_TASKS


@dataclass(frozen=True)
class Options:
    out: Path
    model: str
    tasks: Path = SHIPPED_TASKS
    settings: tuple[Setting, ...] = (Setting.FULL, Setting.SHARDED, Setting.GIVENS)
    orders: int = 1
    offset: int = 0
    limit: int | None = None
    seed: int = 0
    temperature: float = 0
    max_tokens: int = 1000
    replay: Path | None = None
    redo: tuple[Setting, ...] = ()
    proxy: Mapping[str, str] = field(default_factory=dict)
    """A description of the proxy's set-up, kept so that a run never mixes two."""


def describe_proxy(config: Path | None, analyst_model: str | None, analyst_style: str | None) -> dict[str, str]:
    # A digest, because the file can hold keys and the log gets passed around.
    digest = hashlib.sha256(config.read_bytes()).hexdigest()[:12] if config else None
    parts = {"config": digest, "analyst_model": analyst_model, "analyst_style": analyst_style}
    return {name: str(value) for name, value in parts.items() if value}

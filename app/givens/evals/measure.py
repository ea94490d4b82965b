"""A figure of a report: what is counted for it, and how it is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from givens.evals.report.tables import Cell
from givens.evals.statistics import Estimate

T = TypeVar("T")
Count = tuple[float, float] | None
"""A count and what it is out of, or nothing where the measure does not apply."""


@dataclass(frozen=True)
class Measure(Generic[T]):
    name: str
    """In `summary.json`."""
    label: str
    count: Callable[[T], Count] = lambda _: None
    """Left out for a figure that is worked out from others."""
    meaning: str = ""
    unit: str = "%"
    digits: int = 0

    def number(self, value: float) -> str:
        return f"{value * (100 if self.unit in ('%', ' points') else 1):z,.{self.digits}f}"

    def value(self, estimate: Estimate) -> str:
        return self.number(estimate.value) + self.unit

    def cell(self, estimate: Estimate | None) -> Cell:
        if estimate is None:
            return Cell()
        bounds = " to ".join(self.number(bound) for bound in (estimate.low, estimate.high) if bound is not None)
        return Cell(self.value(estimate), f"{bounds or 'no interval'}, {estimate.basis}")

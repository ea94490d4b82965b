"""Estimates with 95% bootstrap intervals.

Tasks are resampled whole, because the orders and turns of one task are not independent. A comparison takes both of
its sides from the same resampled tasks, which is what makes it paired.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import sqrt
from operator import itemgetter
from random import Random

from pydantic import BaseModel

RESAMPLES = 2000
_TAIL = 0.025
# Sums of thirds and tenths leave a residue where they should cancel.
_ZERO = 1e-9
_Z = 1.96
_MOST_GROUPS = 300
"""More conversations are resampled in groups, which is quicker and gives nearly the same interval."""


class Estimate(BaseModel):
    value: float
    low: float | None = None
    high: float | None = None
    n: int
    """The conversations behind it, or the tasks for a measure of spread."""

    @property
    def basis(self) -> str:
        return f"n={self.n}"


class Pooled(Estimate):
    """Over turns, and not over tasks. Its value is `count` over `n`."""

    count: int
    conversations: int

    @property
    def basis(self) -> str:
        return f"{self.count:,}/{self.n:,}"


def percentile(values: Sequence[float], share: float) -> float:
    ordered = sorted(values)
    index, beyond = divmod(share * (len(ordered) - 1), 1)
    below = ordered[int(index)]
    return below + beyond * (ordered[int(index) + 1] - below) if beyond else below


def ratio(numerators: Sequence[float], denominators: Sequence[float], n: int) -> Estimate | None:
    """One sum over another, with an entry for each task. Nothing, unless the denominator is positive."""
    if sum(denominators) < _ZERO:
        return None
    estimate = Estimate(value=sum(numerators) / sum(denominators), n=n)
    if len(numerators) < 2:
        return estimate
    sums = [(sum(draw(numerators)), sum(draw(denominators))) for draw in _draws(len(numerators))]
    ratios = [above / below for above, below in sums if below >= _ZERO]
    # A ratio whose denominator may well be zero has no bounds.
    if len(ratios) >= RESAMPLES * (1 - _TAIL):
        estimate.low, estimate.high = percentile(ratios, _TAIL), percentile(ratios, 1 - _TAIL)
    return estimate


def mean(values: Sequence[float], n: int) -> Estimate | None:
    return ratio(values, [1] * len(values), n)


def pooled(conversations: Sequence[Sequence[tuple[float, float]]], *, share: bool) -> Pooled | None:
    """From each turn's count and what that is out of. Conversations are resampled whole, as tasks are."""
    counted = [turns for turns in conversations if any(map(any, turns))]
    groups = [counted[start::_MOST_GROUPS] for start in range(min(len(counted), _MOST_GROUPS))]
    counts, sizes = ([sum(pair[side] for turns in group for pair in turns) for group in groups] for side in (0, 1))
    count, n = round(sum(counts)), round(sum(sizes))
    if not (found := ratio(counts, sizes, n)):
        return None
    if share:
        # Resampling alone would claim certainty where nothing, or everything, was counted.
        least, most = _wilson(count, n)
        found.low, found.high = min(least, 1 if found.low is None else found.low), max(most, found.high or 0)
    return Pooled(**dict(found), count=count, conversations=len(counted))


def _wilson(count: int, n: int) -> tuple[float, float]:
    middle, spread = count + _Z**2 / 2, _Z * sqrt(count * (n - count) / n + _Z**2 / 4)
    return max(0, (middle - spread) / (n + _Z**2)), min(1, (middle + spread) / (n + _Z**2))


@cache
def _draws(size: int) -> list[Callable[[Sequence[float]], tuple[float, ...]]]:
    # A fixed seed, so that scoring the same log twice gives the same intervals.
    random, indices = Random(0), list(range(size))
    return [itemgetter(*random.choices(indices, k=size)) for _ in range(RESAMPLES)]

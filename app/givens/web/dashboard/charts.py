"""Stacked bars over time. Every length is a percentage, so a chart fits any width without scaling its text."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from givens.service.reports.statistics import Point, Stats
from givens.web.dashboard.formats import moment, number

_LABELS = 4
_DAY = 86400


@dataclass(frozen=True, slots=True)
class Bar:
    start: int
    x: float
    title: str
    parts: list[tuple[str, float, float]]
    """Each one's name, top and height."""


@dataclass(frozen=True, slots=True)
class Chart:
    width: float
    bars: list[Bar]
    top: int
    labels: list[tuple[float, str]]


def turns_by_action(point: Point) -> dict[str, int]:
    # A turn that was blocked, and restarted when it was sent again, is in both counts.
    steps = {"block": point.blocks, "restart": point.restarts, "reminder": point.reminders}
    passed = max(0, point.turns - point.shadow_turns - sum(steps.values()))
    return steps | {"pass": passed, "shadow": point.shadow_turns}


def restarts_by_reason(point: Point) -> dict[str, int]:
    return dict(sorted(point.restarts_by_reason.items()))


def chart(stats: Stats, since: float, until: float, split: Callable[[Point], Mapping[str, int]]) -> Chart:
    step = stats.step
    starts = range(int(since // step) * step, int(until) + 1, step)
    stacks = {point.start: split(point) for point in stats.series if point.start in starts}
    top = _round_up(max((sum(stack.values()) for stack in stacks.values()), default=0))
    width, bars = 100 / len(starts), []
    for start, stack in stacks.items():
        parts, y = [], 100.0
        for name, count in stack.items():
            y -= (height := 100 * count / top)
            parts += [(name, round(y, 2), round(height, 2))] if count else []
        counts = ", ".join(f"{name} {number(count)}" for name, count in stack.items() if count)
        bars.append(Bar(start, round(starts.index(start) * width, 2), f"{moment(start)}: {counts or 'none'}", parts))
    pattern = "%H:%M" if until - since < 2 * _DAY else "%d %b"
    places = (len(starts) * (2 * index + 1) // (2 * _LABELS) for index in range(_LABELS))
    return Chart(width, bars, top, [(round((at + 0.5) * width, 2), moment(starts[at], pattern)) for at in places])


def _round_up(value: int) -> int:
    """To a number whose half is round too."""
    size = 10 ** math.floor(math.log10(max(value, 1)))
    return next(
        int(size * factor) for factor in (2, 3, 4, 6, 8, 10) if size * factor >= value and size * factor % 2 == 0
    )

"""Bar plots with intervals, as SVG for the page."""

import math
from dataclasses import dataclass

from givens.evals.measures import MEASURES
from givens.evals.report.figures import caption
from givens.evals.report.tables import render
from givens.evals.settings import Setting
from givens.evals.summary import Summary

_TITLES = {
    "score": "Conversations that end in the right answer",
    "wrong_accepted": "Wrong answers that the user accepted (lower is better)",
    "unreliability": "Unreliability across orders (lower is better)",
    "early_answers": "Answers given while a fact was missing (lower is better)",
    "relapse": "Last replies that use a withdrawn value (lower is better)",
    "prompt_tokens": "Prompt tokens per conversation, without the analyst's",
}


@dataclass(frozen=True)
class Bar:
    """Positions are shares of the axis."""

    label: str
    colour: str
    length: float
    interval: tuple[float, float] | None
    text: str
    n: int


def plots(summary: Summary) -> list[str]:
    return [plot for name in _TITLES if (plot := _plot(summary, name))]


def _plot(summary: Summary, name: str) -> str | None:
    figure = MEASURES[name]
    estimates = {setting: one.measures[name] for setting, one in summary.settings.items() if name in one.measures}
    if not estimates:
        return None
    end = 1 if figure.unit == "%" else _round_up(max(one.high or one.value for one in estimates.values()))
    bars = [
        Bar(
            label=setting,
            colour=_colour(setting),
            length=one.value / end,
            interval=None if one.low is None or one.high is None else (one.low / end, one.high / end),
            text=figure.value(one),
            n=one.n,
        )
        for setting, one in estimates.items()
    ]
    ticks = [(step / 5, figure.number(end * step / 5) + figure.unit) for step in range(6)]
    return render("bars.svg", title=_TITLES[name], caption=caption(summary), bars=bars, ticks=ticks)


def _round_up(value: float) -> float:
    """The end of an axis whose five steps are round numbers."""
    power = 10.0 ** math.floor(math.log10(max(value, 10)))
    return next(power * factor for factor in (1, 1.5, 2, 2.5, 5, 7.5, 10) if power * factor >= value)


def _colour(setting: Setting) -> str:
    if setting.proxied:
        return "#1f9d84"
    return "#7d93b8" if setting.single_turn else "#c2c7cf"

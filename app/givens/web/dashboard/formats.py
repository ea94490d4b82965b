"""Numbers and times, as a person reads them."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape


def number(value: float) -> str:
    return f"{value:,.0f}".replace("-", "−")


def short(value: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000):
            return f"{value / size:.1f}".removesuffix(".0").replace("-", "−") + unit
    return number(value)


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}".removesuffix(".0") + "%" if whole else "–"


def counted(count: int, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def moment(seconds: float, pattern: str = "%d %b %Y, %H:%M UTC") -> str:
    # A query can name the year 1 or 9999, which an offset pushes out of the calendar.
    return datetime.fromtimestamp(min(max(seconds, 0), 2**37), UTC).strftime(pattern)


def ago(seconds: float) -> str:
    past = time.time() - seconds
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if past >= size:
            return f"{past // size:.0f} {unit} ago"
    return "just now"


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def ticks(text: str) -> Markup:
    """Backticks as code, for the project's own descriptions."""
    parts = text.split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if i % 2 else escape(part) for i, part in enumerate(parts)
    )


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function for function in (number, short, percent, counted, duration, moment, ago, pretty, ticks)
}

"""Numbers and times, as a person reads them."""

import json
import math
import time
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

_SPARE_TONES = 4


def number(value: float) -> str:
    return f"{value:,.0f}".replace("-", "−")


def short(value: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000):
            return f"{value / size:.1f}".removesuffix(".0").replace("-", "−") + unit
    return number(value)


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}".removesuffix(".0") + "%" if whole else "–"


def money(dollars: float | None) -> str:
    """One turn can cost far less than a cent, so a small amount keeps two digits that are not zero."""
    if dollars is None:
        return "–"
    places = max(2, 1 - math.floor(math.log10(dollars))) if dollars > 0 else 2
    return f"${dollars:,.{places}f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def tone(reason: str) -> str:
    """Classes that colour a reason. One that the stylesheet does not name gets a spare colour, always the same."""
    return f"reason-{reason} spare-{zlib.crc32(reason.encode()) % _SPARE_TONES}"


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
    function.__name__: function
    for function in (number, short, percent, money, counted, tone, duration, moment, ago, pretty, ticks)
}

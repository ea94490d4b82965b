"""Whether any reply could meet some checks all at once."""

from collections.abc import Sequence
from itertools import permutations

from givens.core.checks.check import COUNTS, Check
from givens.core.checks.judge import folded, times

_UNITS = {"words": ("characters",), "sentences": ("words", "characters"), "bullets": ("words", "characters")}
_UNITS["paragraphs"] = ("sentences", "words", "characters")


def can_all_hold(checks: Sequence[Check]) -> bool:
    return not any(_rules_out(one, other) for one, other in permutations(checks, 2))


def _rules_out(one: Check, other: Check) -> bool:
    """Whether what `one` asks for is more than `other` allows."""
    asked, allowed = folded(one.value or ""), folded(other.value or "")
    if other.kind == "text" and other.max is not None:
        needed = one.least if one.kind == "text" else int(one.kind in ("starts", "ends"))
        return needed * times(allowed, asked) > other.max
    if one.kind in COUNTS:
        return other.kind in (one.kind, *_UNITS.get(one.kind, ())) and other.max is not None and one.least > other.max
    if one.kind != other.kind or one.kind == "text":
        return False
    if one.kind == "ends":
        asked, allowed = asked[::-1], allowed[::-1]
    return not (asked.startswith(allowed) or allowed.startswith(asked))

"""The figures of a replay, each a sum over requests divided by another, with a 95% interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

from pydantic import BaseModel

from givens.evals.replay.usage import Metered
from givens.evals.report.tables import Cell
from givens.evals.statistics import ratio

_Z = 1.96
_MOST_GROUPS = 300
"""More conversations are resampled in groups, which is quicker and gives nearly the same interval."""


class Figure(BaseModel):
    value: float
    low: float | None
    high: float | None
    count: int
    n: int
    """The value is `count` over `n`."""
    conversations: int


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    label: str
    count: Callable[[Metered], int]
    among: Callable[[Metered], int]
    unit: Literal["share", "rate", "times"] = "share"

    def figure(self, conversations: Sequence[Sequence[Metered]]) -> Figure | None:
        """None if it applies to no request. Whole conversations are resampled, as their turns are not independent."""
        if self.unit == "share":
            conversations = [list(filter(self.among, requests)) for requests in conversations]
        pairs = [(sum(map(self.count, requests)), sum(map(self.among, requests))) for requests in conversations]
        pairs = [pair for pair in pairs if any(pair)]
        groups = [pairs[start::_MOST_GROUPS] for start in range(min(len(pairs), _MOST_GROUPS))]
        counts, sizes = ([sum(pair[side] for pair in group) for group in groups] for side in (0, 1))
        count, n = sum(counts), sum(sizes)
        if not (found := ratio(counts, sizes, n)):
            return None
        low, high = found.low, found.high
        if self.unit == "share":
            # Resampling alone would claim certainty where nothing, or everything, was counted.
            least, most = _wilson(count, n)
            low, high = min(least, 1 if low is None else low), max(most, high or 0)
        return Figure(value=found.value, low=low, high=high, count=count, n=n, conversations=len(pairs))

    def cell(self, figure: Figure | None) -> Cell:
        if figure is None:
            return Cell()
        form, joint = {"share": ("{:.1%}", "of"), "rate": ("{:.2f}", "in"), "times": ("{:.2f}x", "against")}[self.unit]
        bounds = " to ".join(form.format(bound) for bound in (figure.low, figure.high) if bound is not None)
        return Cell(form.format(figure.value), f"{bounds} ({figure.count:,} {joint} {figure.n:,})".lstrip())


def _wilson(count: int, n: int) -> tuple[float, float]:
    middle, spread = count + _Z**2 / 2, _Z * sqrt(count * (n - count) / n + _Z**2 / 4)
    return max(0, (middle - spread) / (n + _Z**2)), min(1, (middle + spread) / (n + _Z**2))


def _turn(request: Metered) -> bool:
    return request.outcome.exchange.is_turn


def _action(action: str) -> Callable[[Metered], bool]:
    return lambda request: request.outcome.record.decision.action == action


def _verdict(*verdicts: str) -> Callable[[Metered], bool]:
    return lambda request: (pair := request.outcome.comparison) is not None and pair.verdict in verdicts


def _chat_tokens(request: Metered) -> int:
    return request.no_proxy.tokens


def _settled(request: Metered) -> bool:
    """A turn whose verdict is known, or that Givens left as it was and so cannot have made worse."""
    return _judged(request) or (_turn(request) and not request.outcome.changed)


_judged = _verdict("win", "loss", "tie")

EFFECT = (
    Measure("changed", "Turns whose prompt or reply differs", lambda r: r.outcome.changed, _turn),
    Measure("restarted", "Turns restarted", _action("restart"), _turn),
    Measure("reminded", "Turns with a reminder", lambda r: r.outcome.record.decision.reason == "reminder", _turn),
    Measure("blocked", "Turns blocked", _action("block"), _turn),
    Measure("degraded", "Turns degraded", lambda r: bool(r.outcome.record.degraded), _turn),
    Measure(
        "reply_left_out",
        "Later turns whose prompt lacks a reply",
        lambda r: bool(r.outcome.replies_left_out),
        lambda r: _turn(r) and r.later,
    ),
    Measure(
        "needed_reply_lost",
        "Turns that need a reply and lose it",
        lambda r: bool(r.outcome.needed_and_lost),
        lambda r: bool(r.outcome.exchange.labels.needs and r.outcome.sent),
    ),
    Measure(
        "clear_blocked",
        "Clear turns blocked",
        _action("block"),
        lambda r: r.outcome.exchange.labels.kind not in (None, "vague"),
    ),
    Measure(
        "vague_blocked", "Vague turns blocked", _action("block"), lambda r: r.outcome.exchange.labels.kind == "vague"
    ),
    Measure(
        "broke_ledger",
        "Recorded replies that broke the ledger",
        lambda r: bool(r.outcome.record.breaches),
        lambda r: r.outcome.record.breaches is not None,
    ),
    Measure(
        "failed_checks",
        "Recorded replies that fail a check, of those that one binds",
        lambda r: bool(r.outcome.record.unmet_at_first),
        lambda r: any(each.result != "unchecked" for each in r.outcome.record.checks),
    ),
)
COST = (
    Measure("analyst_calls", "Analyst calls a turn", lambda r: r.analyst.calls, _turn, "rate"),
    Measure(
        "analyst_tokens",
        "Analyst's tokens, against the chat with no proxy",
        lambda r: r.analyst.tokens,
        _chat_tokens,
        "times",
    ),
    Measure(
        "analyst_tokens_uncached",
        "Of those, uncached by the provider's report",
        lambda r: r.analyst.tokens - r.analyst.cached,
        _chat_tokens,
        "times",
    ),
    Measure(
        "analyst_tokens_uncached_estimate",
        "Of those, uncached if system messages cache",
        lambda r: r.analyst.tokens - r.analyst_cacheable,
        _chat_tokens,
        "times",
    ),
    Measure(
        "analyst_tokens_estimate",
        "All of those, estimated as the chat's are",
        lambda r: sum(call.estimate for call in r.outcome.analyst_calls),
        _chat_tokens,
        "times",
    ),
    Measure(
        "answerer_tokens",
        "Answerer's tokens, against the chat with no proxy",
        lambda r: r.answerer.tokens,
        _chat_tokens,
        "times",
    ),
    Measure(
        "prompts_extended",
        "Later prompts that extend the one before",
        lambda r: bool(r.extends),
        lambda r: r.extends is not None,
    ),
    Measure(
        "no_wait",
        "Later turns that wait for no model call",
        lambda r: not r.outcome.record.waited,
        lambda r: _turn(r) and r.later,
    ),
)
JUDGED = (
    Measure("wins", "Changed turns: better with Givens", _verdict("win"), _judged),
    Measure("losses", "Changed turns: worse with Givens", _verdict("loss"), _judged),
    Measure("ties", "Changed turns: no difference", _verdict("tie"), _judged),
    Measure("losses_of_all_turns", "All turns: worse with Givens", _verdict("loss"), _settled),
)
SECTIONS = {"What changed": EFFECT, "What it cost": COST, "Judged blind by a model": JUDGED}


def figures(conversations: Sequence[Sequence[Metered]], *, judged: bool = False) -> dict[str, Figure]:
    found = {measure.name: measure.figure(conversations) for measure in (*EFFECT, *COST, *(JUDGED if judged else ()))}
    return {name: figure for name, figure in found.items() if figure}

"""The overview's figures, worked out from sums that the store has grouped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

from givens.service.cost.bill import Bill, Charge

K = TypeVar("K")

ABANDONED_AFTER = 1800
"""Seconds. A block that nothing has settled by then counts as abandoned, until something does."""
_ROWS_LISTED = 20
_QUESTIONS_LISTED = 10


@dataclass(frozen=True, slots=True)
class Group:
    """Sums over the requests that agree in these fields."""

    mode: str
    action: str
    reason: str
    sums: Mapping[str, float]
    model: str = ""
    profile: str | None = None
    start: int = 0


@dataclass(frozen=True, slots=True)
class Counts:
    turns: int
    blocks: int
    restarts: int
    recaps: int
    degraded: int
    restarts_by_reason: dict[str, int]
    shadow_turns: int
    shadow_blocks: int
    shadow_restarts: int
    shadow_restarts_by_reason: dict[str, int]
    reminders: int
    shadow_reminders: int


@dataclass(frozen=True, slots=True)
class Point(Counts):
    start: int


@dataclass(frozen=True, slots=True)
class Share(Counts):
    name: str | None


@dataclass(frozen=True, slots=True)
class BlockEndings:
    answered: int
    waived: int
    abandoned: int
    open: int


@dataclass(frozen=True, slots=True)
class TokenBalance:
    received: int
    sent: int
    analyst: int
    saved: int


@dataclass(frozen=True, slots=True)
class AddedLatency:
    mean_ms: float
    p50_ms: float
    p95_ms: float


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    count: int
    needless: int


@dataclass(frozen=True, slots=True)
class Breaches:
    """Of the replies that were `checked` against the ledger, how many `broke` it."""

    checked: int
    broke: int
    share: float | None


@dataclass(frozen=True, slots=True)
class BrokenCondition:
    text: str
    count: int


@dataclass(frozen=True, slots=True)
class Repairs:
    """In enforce mode. Of the replies that were `checked` before delivery, how many failed before repair and after."""

    checked: int
    unmet_before: int
    unmet_after: int
    repaired: int
    """The second tries that were delivered, tool calls among them."""
    second_tries: Charge
    conditions: list[BrokenCondition]
    """Those that first tries failed most, in either mode."""


@dataclass(frozen=True, slots=True)
class AnalystFailure:
    at: float
    cause: str | None
    detail: str
    model: str | None
    session: str
    ref: str


@dataclass(frozen=True, slots=True)
class Stats(Counts):
    sessions: int | None
    block_endings: BlockEndings
    needless_blocks: int
    shadow_needless_blocks: int
    assumptions_withdrawn: int
    tokens: TokenBalance
    shadow_tokens: TokenBalance
    added_latency: AddedLatency | None
    by_model: list[Share]
    by_profile: list[Share]
    questions: list[Question]
    questions_from: int
    step: int
    series: list[Point]
    requests: int
    """In enforce mode, repeated ones too."""
    waited: int
    """The turns that waited for the analyst."""
    breaches: Breaches
    shadow_breaches: Breaches
    repairs: Repairs
    analyst_failure: AnalystFailure | None
    bill: Bill


def summarise(
    sessions: int | None,
    groups: Sequence[Group],
    over_time: Sequence[Group],
    step: int,
    asked: Sequence[Question],
    bill: Bill,
    failure: AnalystFailure | None,
    unmet: Sequence[Question],
    second_tries: Charge,
) -> Stats:
    """Each of `asked` holds all the questions of a block, one to a line, and each of `unmet` a reply's conditions."""
    enforced, shadowed = _in(groups, "enforce"), _in(groups, "shadow")
    blocks = _in(groups, "enforce", "block")
    endings = [_sum(blocks, name) for name in ("answered", "waived", "abandoned")]
    points = _split(over_time, lambda group: group.start)
    return Stats(
        **asdict(_counts(groups)),
        sessions=sessions,
        block_endings=BlockEndings(endings[0], endings[1], endings[2], _sum(blocks, "actions") - sum(endings)),
        needless_blocks=_sum(enforced, "needless"),
        shadow_needless_blocks=_sum(shadowed, "needless"),
        assumptions_withdrawn=_sum(groups, "assumptions_withdrawn"),
        tokens=_balance(enforced),
        shadow_tokens=_balance(shadowed),
        added_latency=_latency(enforced),
        by_model=_shares(groups, lambda group: group.model),
        by_profile=_shares(groups, lambda group: group.profile),
        questions=_commonest(asked),
        questions_from=sum(block.count for block in asked),
        step=step,
        series=[Point(**asdict(_counts(points[start])), start=start) for start in sorted(points)],
        requests=_sum(enforced, "requests"),
        waited=_sum(enforced, "waited"),
        breaches=_breaches(enforced),
        shadow_breaches=_breaches(shadowed),
        repairs=Repairs(
            checked=_sum(enforced, "measured"),
            unmet_before=_sum(enforced, "unmet_before"),
            unmet_after=_sum(enforced, "unmet_after"),
            repaired=_sum(enforced, "repaired"),
            second_tries=second_tries,
            conditions=[BrokenCondition(each.text, each.count) for each in _commonest(unmet)],
        ),
        analyst_failure=failure,
        bill=bill,
    )


def _in(groups: Iterable[Group], mode: str, action: str | None = None) -> list[Group]:
    return [group for group in groups if group.mode == mode and action in (None, group.action)]


def _sum(groups: Iterable[Group], name: str) -> int:
    return round(sum(group.sums[name] for group in groups))


def _split(groups: Iterable[Group], key: Callable[[Group], K]) -> dict[K, list[Group]]:
    parts = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return parts


def _counts(groups: Sequence[Group]) -> Counts:
    def by_reason(mode: str) -> dict[str, int]:
        parts = _split(_in(groups, mode, "restart"), lambda group: group.reason)
        return dict((+Counter({reason: _sum(part, "actions") for reason, part in parts.items()})).most_common())

    restarts, shadow_restarts = by_reason("enforce"), by_reason("shadow")
    return Counts(
        turns=_sum(groups, "turns"),
        blocks=_sum(_in(groups, "enforce", "block"), "actions"),
        restarts=sum(restarts.values()),
        recaps=_sum(_in(groups, "enforce", "recap"), "actions"),
        degraded=_sum(groups, "degraded"),
        restarts_by_reason=restarts,
        shadow_turns=_sum(_in(groups, "shadow"), "turns"),
        shadow_blocks=_sum(_in(groups, "shadow", "block"), "actions"),
        shadow_restarts=sum(shadow_restarts.values()),
        shadow_restarts_by_reason=shadow_restarts,
        reminders=_sum(_in(groups, "enforce"), "reminded"),
        shadow_reminders=_sum(_in(groups, "shadow"), "reminded"),
    )


def _breaches(groups: Sequence[Group]) -> Breaches:
    checked, broke = _sum(groups, "checked"), _sum(groups, "broke")
    return Breaches(checked, broke, broke / checked if checked else None)


def _shares(groups: Sequence[Group], name: Callable[[Group], str | None]) -> list[Share]:
    parts = sorted(_split(groups, name).items(), key=lambda part: (-_sum(part[1], "turns"), part[0] or ""))
    return [Share(**asdict(_counts(part)), name=key) for key, part in parts[:_ROWS_LISTED]]


def _balance(groups: Sequence[Group]) -> TokenBalance:
    received, sent, analyst = (_sum(groups, f"tokens_{name}") for name in ("received", "sent", "analyst"))
    return TokenBalance(received, sent, analyst, received - sent - analyst)


def _latency(groups: Sequence[Group]) -> AddedLatency | None:
    requests = _sum(groups, "requests")
    if not requests:
        return None
    names = (name for name in groups[0].sums if name.startswith("within_"))
    histogram = sorted((int(name.removeprefix("within_")), _sum(groups, name)) for name in names)

    def quantile(share: float) -> float:
        """Interpolated within a bucket, as Prometheus does it."""
        rank, low, below = share * requests, 0, 0
        for bound, count in histogram:
            if count >= rank:
                return round(low + (bound - low) * (rank - below) / (count - below), 1)
            low, below = bound, count
        return low

    return AddedLatency(round(_sum(groups, "added_us") / requests / 1000, 1), quantile(0.5), quantile(0.95))


def _commonest(asked: Sequence[Question]) -> list[Question]:
    counts: Counter[str] = Counter()
    needless: Counter[str] = Counter()
    for block in asked:
        for text in block.text.split("\n"):
            counts[text] += block.count
            needless[text] += block.needless
    first = sorted(counts, key=lambda text: (-counts[text], text))[:_QUESTIONS_LISTED]
    return [Question(text, counts[text], needless[text]) for text in first if text]

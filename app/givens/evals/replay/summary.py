"""What `summary.json` and `turns.jsonl` hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from givens.evals.replay.measures import Figure, figures
from givens.evals.replay.playing import Played
from givens.evals.replay.usage import Metered, bill
from givens.service.cost.bill import Bill
from givens.service.cost.prices import Prices


class Conditions(BaseModel):
    analyst_model: str | None
    """None if each conversation was read by its own model."""
    analyst_styles: list[str]
    profile: str | None = None
    judge: str | None = None
    assumed_model: str | None = None
    """The answering model of the rows that name none, if the command did not either."""
    skipped_rows: int = 0
    """Those with nothing to play."""


class Failure(BaseModel):
    file: str
    row: int
    error: str


class Part(BaseModel):
    conversations: int
    turns: int
    requests: int
    """The turns, and the requests that only bring a tool's result."""
    decisions: dict[str, int]
    shapes: dict[str, int]
    measures: dict[str, Figure]
    bill: Bill


class Summary(Part):
    conditions: Conditions
    files: dict[str, Part]
    degraded: dict[str, int]
    """By cause."""
    unjudged: dict[str, int]
    """The changed turns that have no verdict, by cause."""
    failures: list[Failure]
    """Conversations that are in no figure."""


def summarise(
    played: Sequence[Played],
    metered: Sequence[list[Metered]],
    conditions: Conditions,
    failures: list[Failure],
    prices: Prices,
) -> Summary:
    judged = conditions.judge is not None
    by_file: dict[str, list[list[Metered]]] = {}
    for one, requests in zip(played, metered, strict=True):
        by_file.setdefault(one.conversation.file, []).append(requests)
    outcomes = [outcome for one in played for outcome in one.outcomes]
    records = [outcome.record for outcome in outcomes if outcome.record.degraded]
    return Summary(
        **dict(_part(metered, prices, judged=judged)),
        conditions=conditions,
        files={file: _part(requests, prices, judged=judged) for file, requests in by_file.items()},
        degraded=Counter(": ".join(filter(None, (record.degraded, record.failure))) for record in records),
        unjudged=Counter(pair.failure for outcome in outcomes if (pair := outcome.comparison) and pair.failure),
        failures=sorted(failures, key=lambda failure: (failure.file, failure.row)),
    )


def _part(metered: Sequence[list[Metered]], prices: Prices, *, judged: bool) -> Part:
    outcomes = [request.outcome for requests in metered for request in requests]
    decisions = [outcome.record.decision for outcome in outcomes]
    turns = [outcome.record.decision for outcome in outcomes if outcome.exchange.is_turn]
    return Part(
        conversations=len(metered),
        turns=len(turns),
        requests=len(outcomes),
        decisions=dict(Counter(f"{one.action}:{one.reason}" for one in decisions).most_common()),
        shapes=dict(Counter(one.shape for one in turns if one.shape).most_common()),
        measures=figures(metered, judged=judged),
        bill=bill([request for requests in metered for request in requests], prices),
    )


def turn_rows(played: Sequence[Played], metered: Sequence[list[Metered]], prices: Prices) -> Iterator[dict[str, Any]]:
    for one, requests in zip(played, metered, strict=True):
        place = {"file": one.conversation.file, "row": one.conversation.row, "id": one.conversation.name}
        yield from (place | _turn_row(request, prices) for request in requests)


def _turn_row(request: Metered, prices: Prices) -> dict[str, Any]:
    outcome = request.outcome
    record, pair = outcome.record, outcome.comparison
    return {
        "turn": record.number,
        "action": record.decision.action,
        "reason": record.decision.reason,
        "shape": record.decision.shape,
        "reminder": record.reminder,
        "degraded": record.degraded,
        "waited": outcome.record.waited,
        "changed": outcome.changed,
        "extends": request.extends,
        "labels": asdict(outcome.exchange.labels),
        "replies_left_out": outcome.replies_left_out,
        "needed_and_lost": outcome.needed_and_lost,
        "left_out": list(map(asdict, request.newly_left_out)),
        "breaches": record.breaches and list(map(asdict, record.breaches)),
        "checks": list(map(asdict, record.checks)),
        "bill": asdict(bill([request], prices)),
        "prompt": {"repeated": request.repeated, "new": (outcome.sent or [])[request.repeated :]}
        if outcome.changed
        else None,
        "said_instead": outcome.spoken,
        "comparison": pair and asdict(pair) | {"verdict": pair.verdict},
    }

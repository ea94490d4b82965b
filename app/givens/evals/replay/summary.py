"""What `summary.json` and `turns.jsonl` hold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Any

from pydantic import BaseModel

from givens.evals.replay.conversations import Conversation
from givens.evals.replay.measures import figures
from givens.evals.replay.replayed import Played, Replayed, bill, note_cacheable
from givens.evals.statistics import Pooled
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
    measures: dict[str, Pooled]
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


def summarise(played: Sequence[Played], conditions: Conditions, failures: list[Failure], prices: Prices) -> Summary:
    part = partial(_part, prices=prices, judged=conditions.judge is not None)
    requests = [request for one in played for request in one.requests]
    note_cacheable(requests)
    records = [request.record for request in requests if request.record.degraded]
    return Summary(
        **dict(part(played)),
        conditions=conditions,
        files={file: part(list(own)) for file, own in groupby(played, lambda one: one.conversation.file)},
        degraded=Counter(": ".join(filter(None, (record.degraded, record.failure))) for record in records),
        unjudged=Counter(pair.failure for request in requests if (pair := request.comparison) and pair.failure),
        failures=sorted(failures, key=lambda failure: (failure.file, failure.row)),
    )


def _part(played: Sequence[Played], prices: Prices, *, judged: bool) -> Part:
    requests = [request for one in played for request in one.requests]
    decisions = [request.record.decision for request in requests]
    turns = [turn.record.decision for one in played for turn in one.turns]
    return Part(
        conversations=len(played),
        turns=len(turns),
        requests=len(requests),
        decisions=dict(Counter(f"{one.action}:{one.reason}" for one in decisions).most_common()),
        shapes=dict(Counter(one.shape for one in turns if one.shape).most_common()),
        measures=figures(played, judged=judged),
        bill=bill(requests, prices),
    )


def turn_row(conversation: Conversation, request: Replayed, prices: Prices) -> dict[str, Any]:
    record, pair = request.record, request.comparison
    return {
        "file": conversation.file,
        "row": conversation.row,
        "id": conversation.name,
        "turn": record.number,
        "action": record.decision.action,
        "reason": record.decision.reason,
        "shape": record.decision.shape,
        "reminder": record.reminder,
        "degraded": record.degraded,
        "waited": record.waited,
        "changed": request.changed,
        "extends": request.extends,
        "labels": asdict(request.logged.labels),
        "replies_left_out": request.replies_left_out,
        "needed_and_lost": request.needed_and_lost,
        "left_out": list(map(asdict, request.newly_left_out)),
        "breaches": record.breaches and list(map(asdict, record.breaches)),
        "checks": list(map(asdict, record.checks)),
        "bill": asdict(bill([request], prices)),
        "prompt": {"repeated": request.repeated, "new": request.sent[request.repeated :]} if request.changed else None,
        "said_instead": request.spoken,
        "comparison": pair and asdict(pair) | {"verdict": pair.verdict},
    }

"""What a row of `turns` holds besides its record: the columns that reports sum, and those that a reading changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from givens.core.text.jsontext import dumps, loads, printable
from givens.core.text.matching import clip
from givens.service.cost.bill import spending_of
from givens.service.records import Breach, LateReading, TurnRecord, Usage

LATE = (
    "tokens_analyst", "analyst_calls", "analyst_cached", "analyst_completion", "analyst_model", "breaches", "degraded",
    "failure", "counts_degraded",
)  # fmt: skip
"""The columns that `with_late` reads."""

_QUESTION_LENGTH = 200
# A provider can report any number.
_MOST_TOKENS = 10**8


def report_columns(record: TurnRecord) -> dict[str, Any]:
    spent, counted = spending_of(record), record.counted
    reading = LateReading(spent.analyst, record.analyst_model, record.breaches, record.degraded, record.failure)
    return (
        reading_columns(reading)
        | _repair_columns(record)
        | {
            "seq": record.seq,
            "node": record.node,
            "at": record.at,
            "mode": record.mode,
            "action": record.decision.action,
            "reason": record.decision.reason,
            "model": printable(record.model),
            "routed_to": record.routed_to and printable(record.routed_to),
            "profile": record.profile,
            "counts_turn": "turn" in counted,
            "counts_action": record.counts(record.decision.action) or record.counts("reminder"),
            "counts_degraded": "degraded" in counted,
            "reminded": record.counts("reminder"),
            "waited": record.waited and "turn" in counted,
            "tokens_received": record.tokens.received,
            "tokens_sent": record.tokens.sent,
            "answer_prompt": _bounded(spent.answer.prompt),
            "answer_cached": _bounded(spent.answer.cached),
            "answer_completion": _bounded(spent.answer.completion),
            "direct_prompt": _bounded(spent.direct_prompt),
            "added_ms": record.added_ms,
            "questions": _lines(record.questions),
            "settles": record.settles,
            "assumptions_withdrawn": record.assumptions_withdrawn,
            "sampled": record.shadow_answer is not None,
        }
    )


def _repair_columns(record: TurnRecord) -> dict[str, Any]:
    usage, before = record.repair.usage if record.repair else Usage(), record.unmet_at_first
    return {
        "measured": int(bool(before) or any(each.result != "unchecked" for each in record.checks)),
        "unmet_before": int(bool(before)),
        "unmet_after": int(bool(record.unmet)),
        "second_tries": int(record.repair is not None),
        "repaired": int(record.repaired),
        "repair_prompt": _bounded(usage.prompt),
        "repair_cached": _bounded(usage.cached),
        "repair_completion": _bounded(usage.completion),
        "unmet": _lines([each.condition for each in before if each.condition]),
    }


def _lines(texts: Sequence[str]) -> str | None:
    return "\n".join(printable(clip(" ".join(text.split()), _QUESTION_LENGTH)) for text in texts) or None


def reading_columns(reading: LateReading) -> dict[str, Any]:
    usage = reading.usage
    return {
        "tokens_analyst": _bounded(usage.tokens),
        "analyst_calls": usage.calls,
        "analyst_cached": _bounded(usage.cached),
        "analyst_completion": _bounded(usage.completion),
        "analyst_model": printable(reading.model) if reading.model else None,
        "breaches": None if reading.breaches is None else dumps(reading.breaches).decode(),
        "broke": None if reading.breaches is None else bool(reading.breaches),
        "degraded": reading.degraded or None,
        "failure": dumps(reading.failure).decode() if reading.failure else None,
    }


def analyst_usage(sums: Any) -> Usage:
    """From a row, or from sums over rows."""
    prompt = sums["tokens_analyst"] - sums["analyst_completion"]
    return Usage(*map(round, (sums["analyst_calls"], prompt, sums["analyst_cached"], sums["analyst_completion"])))


def with_late(record: TurnRecord, row: Row[Any]) -> TurnRecord:
    """`record` as it was saved, with what readings have added to its row since."""
    unread = replace(record.tokens, analyst=0, analyst_calls=0, analyst_cached=0, analyst_completion=0)
    late = row.counts_degraded and "degraded" not in record.counted
    return replace(
        record,
        tokens=unread.with_analyst(analyst_usage(row._mapping)),
        analyst_model=row.analyst_model,
        breaches=None if row.breaches is None else _breaches(loads(row.breaches)),
        degraded=record.degraded or row.degraded,
        failure=row.failure and loads(row.failure),
        counted=(*record.counted, "degraded") if late else record.counted,
    )


def _breaches(stored: Sequence[dict[str, str]]) -> tuple[Breach, ...]:
    return tuple(Breach(**breach) for breach in stored)


def _bounded(tokens: int) -> int:
    return max(0, min(tokens, _MOST_TOKENS))

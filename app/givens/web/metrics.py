"""Prometheus metrics. No label takes its values from a client without a bound.

With several workers, `serve` names a folder in PROMETHEUS_MULTIPROC_DIR, and any worker reports the sum of all.
"""

import asyncio
import os
import time
from collections.abc import Sequence
from itertools import product
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from givens.bootstrap import Services
from givens.core.ledger.events import Reason
from givens.core.text.jsontext import printable
from givens.formats.registry import FORMATS
from givens.service.cost.bill import spending_of
from givens.service.errors import StoreError
from givens.service.records import Breach, LateReading, TurnRecord, Usage
from givens.settings import Settings

router = APIRouter(tags=["Health"])

_OTHER = "other"
_MODEL_LENGTH = 100
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_NEVER_RESTARTS = ("none", "reminder", "bypass", "tool_loop", "prerequisites")
_ROUTES = frozenset(f"/v1/{path}" for path in FORMATS)
_ANALYST_CAUSES = ("analyst_unavailable", "analyst_timeout", "analyst_invalid", "analyst_busy", "analyst_budget")
_CAUSES = (*_ANALYST_CAUSES, "store", "internal", "over_budget")
_MODELS = 20
"""How many models' names a worker uses as labels, besides the configured ones. The rest count as `other`."""


class Metrics:
    def __init__(self, settings: Settings) -> None:
        self._registry = registry = CollectorRegistry()
        self._models, self._room = set(settings.models), _MODELS

        def counter(name: str, about: str, **labels: Sequence[str]) -> Counter:
            made = Counter(f"givens_{name}", about, labels, registry=registry)
            # A series that appears with its first event hides that event from rate().
            for values in product(*labels.values()) if labels else ():
                made.labels(*values)
            return made

        profiles, modes, steps = ("", *settings.profiles), ("enforce", "shadow"), ("block", "restart", "reminder")
        reasons = [reason for reason in get_args(Reason) if reason not in _NEVER_RESTARTS]
        self._turns = counter("turns", "Users' turns. A repeated request counts once.", mode=(), model=(), profile=())
        self._blocks = counter("gate_blocks", "Turns that the gate blocked.", profile=profiles)
        self._restarts = counter("restarts", "Restarts from a brief.", reason=reasons, profile=profiles)
        self._reminders = counter("reminders", "Turns that went out with a reminder.", profile=profiles)
        self._waited = counter("waited_turns", "Enforced turns that waited for the analyst.")
        self._checked = counter("replies_checked", "Replies that were checked against the ledger.", mode=modes)
        self._broke = counter("replies_breaking_ledger", "Those of them that broke it.", mode=modes)
        self._repairs = counter("repairs", "Second tries, by the try delivered.", delivered=("first", "second"))
        self._unmet = counter("replies_unmet", "Replies that failed a check, around repair.", stage=("before", "after"))
        self._repair_tokens = counter("repair_tokens", "Tokens of second tries.", type=("input", "output"))
        self._late = counter("analyst_late_failures", "Readings that failed after a response.", cause=_ANALYST_CAUSES)
        self._usage = counter("model_tokens", "Tokens of both modes, as the bill counts them.", role=(), type=())
        self._recaps = counter("recaps", "Recaps given in place of an answer.")
        self._shadow = counter("shadow_decisions", "What shadow mode would have done.", action=steps)
        self._degraded = counter("degraded_turns", "Recorded turns that went without some of the proxy's help.")
        self._withdrawn = counter("assumptions_withdrawn", "The model's assumptions that were withdrawn.")
        self._tokens = counter("tokens", "Tokens of enforced requests: received, sent, and the analyst's.", kind=())
        self._requests = counter("requests", "Responses of the proxy's routes.", route=(), status=())
        self._causes = counter("degraded_responses", "Responses marked as degraded, recorded or not.", cause=_CAUSES)
        about = "From a request's arrival to its decision, in enforce mode."
        self._added = Histogram("givens_added_latency_seconds", about, buckets=_SECONDS, registry=registry)

    def observe(self, record: TurnRecord) -> None:
        counted, profile, action = record.counted, record.profile or "", record.decision.action
        if "turn" in counted:
            self._turns.labels(record.mode, self._model(record), profile).inc()
        if "block" in counted:
            self._blocks.labels(profile).inc()
        if "restart" in counted:
            self._restarts.labels(record.decision.reason, profile).inc()
        if "reminder" in counted:
            self._reminders.labels(profile).inc()
        if "shadow reminder" in counted:
            self._shadow.labels("reminder").inc()
        if "turn" in counted and record.waited and record.mode == "enforce":
            self._waited.inc()
        if "recap" in counted:
            self._recaps.inc()
        if f"shadow {action}" in counted:
            self._shadow.labels(action).inc()
        if "degraded" in counted:
            self._degraded.inc()
        if record.assumptions_withdrawn:
            self._withdrawn.inc(record.assumptions_withdrawn)
        if record.mode == "enforce":
            self._added.observe(record.added_ms / 1000)
            self._tokens.labels("received").inc(record.tokens.received)
            self._tokens.labels("sent").inc(record.tokens.sent)
            self._tokens.labels("analyst").inc(max(0, record.tokens.analyst))
        self._unmet.labels("before").inc(bool(record.unmet_at_first))
        self._unmet.labels("after").inc(bool(record.unmet))
        if repair := record.repair:
            self._repairs.labels("second" if repair.delivered else "first").inc()
            self._repair_tokens.labels("input").inc(repair.usage.prompt)
            self._repair_tokens.labels("output").inc(repair.usage.completion)
        spent = spending_of(record)
        self._use("answerer", spent.answer)
        self._use("analyst", spent.analyst)
        self._check(record.mode, record.breaches)

    def analysed(self, record: TurnRecord, reading: LateReading) -> None:
        if record.mode == "enforce":
            self._tokens.labels("analyst").inc(max(0, reading.usage.tokens))
        self._use("analyst", reading.usage)
        if record.breaches is None:
            self._check(record.mode, reading.breaches)
        if reading.degraded:
            self._late.labels(reading.degraded if reading.degraded in _CAUSES else _OTHER).inc()
        if record.degrades(reading):
            self._degraded.inc()

    def responded(self, path: str, status: int, degraded: str) -> None:
        self._requests.labels(path if path in _ROUTES else _OTHER, f"{status // 100}xx").inc()
        for cause in degraded.split(",") if degraded else ():
            self._causes.labels(cause.strip() if cause.strip() in _CAUSES else _OTHER).inc()

    def exposition(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        together = CollectorRegistry()
        MultiProcessCollector(together)  # type: ignore[no-untyped-call]
        return generate_latest(together)

    def _use(self, role: str, usage: Usage) -> None:
        kinds = {"input": usage.prompt - usage.cached, "cached_input": usage.cached, "output": usage.completion}
        for kind, tokens in kinds.items():
            if tokens > 0:
                self._usage.labels(role, kind).inc(tokens)

    def _check(self, mode: str, breaches: tuple[Breach, ...] | None) -> None:
        if breaches is not None:
            self._checked.labels(mode).inc()
            self._broke.labels(mode).inc(bool(breaches))

    def _model(self, record: TurnRecord) -> str:
        """A name earns a label once a model has answered to it, so mistyped ones take no room."""
        name = printable(record.model[:_MODEL_LENGTH])
        if name not in self._models and self._room and record.prompt is not None and record.outcome == "complete":
            self._models.add(name)
            self._room -= 1
        return name if name in self._models else _OTHER


class CountResponses:
    """Sees what no record does: refusals, and the turns that the store failed to take."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/"):
            return await self._app(scope, receive, send)

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                degraded = next((value for name, value in message["headers"] if name == b"x-givens-degraded"), b"")
                self._metrics.responded(scope["path"], message["status"], degraded.decode("latin-1"))
            await send(message)

        return await self._app(scope, receive, count_and_send)


@router.get("/metrics", response_class=Response, summary="Metrics, in Prometheus's text format")
async def read_metrics(request: Request) -> Response:
    metrics: Metrics = request.app.state.metrics
    text = await asyncio.to_thread(metrics.exposition) + await _backlogs(request.app.state.services)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _backlogs(services: Services) -> bytes:
    """From the database, so every replica reports the same. While that is down, they are left out."""
    try:
        found = {each.receiver: each for each in await services.outbox.backlogs(services.settings.webhooks.keys())}
    except StoreError:
        return b""
    waiting = GaugeMetricFamily("givens_webhooks_waiting", "Webhooks not delivered yet.", labels=["receiver"])
    oldest = GaugeMetricFamily("givens_webhooks_oldest_seconds", "The age of the oldest of those.", labels=["receiver"])
    for name in services.settings.webhooks:
        waiting.add_metric([name], found[name].waiting if name in found else 0)
        oldest.add_metric([name], time.time() - found[name].since if name in found else 0)
    return generate_latest(_Measured(waiting, oldest))


class _Measured(Collector):
    def __init__(self, *families: GaugeMetricFamily) -> None:
        self._families = families

    def collect(self) -> tuple[GaugeMetricFamily, ...]:
        return self._families

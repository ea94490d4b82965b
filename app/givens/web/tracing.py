"""One OpenTelemetry span for each recorded request, in the GenAI conventions. It holds no message's text."""

import time
from contextvars import ContextVar
from dataclasses import dataclass

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import get_contextvars

from givens.core.text.jsontext import printable
from givens.formats.registry import format_for
from givens.service.records import TurnRecord

_EXPORT_SECONDS = 3


@dataclass(slots=True)
class _Request:
    headers: Headers
    path: str
    start: int
    end: int | None = None


# Shadow mode records a request after its response, in a task that inherits this.
_request: ContextVar[_Request] = ContextVar("request")


class Tracing:
    def __init__(self, endpoint: str) -> None:
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "givens"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{endpoint.removesuffix('/v1/traces')}/v1/traces", timeout=_EXPORT_SECONDS)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("givens")

    def observe(self, record: TurnRecord) -> None:
        request = _request.get(None)
        if request is None:
            return
        model = printable(record.model[:200])
        attributes: dict[str, str | int | float | None] = {
            "gen_ai.operation.name": "chat",
            # The conventions ask for the API that is spoken, even if another provider is behind it.
            "gen_ai.provider.name": format_for(request.path.removeprefix("/v1/"), {}).vendor,
            "gen_ai.request.model": model,
            "gen_ai.conversation.id": get_contextvars().get("session"),
            "gen_ai.usage.input_tokens": record.tokens.prompt,
            "gen_ai.usage.output_tokens": record.tokens.completion,
            "error.type": record.outcome if record.outcome in ("failed", "cut_off") else None,
            "givens.turn": record.number,
            "givens.mode": record.mode,
            "givens.action": record.decision.action,
            "givens.reason": record.decision.reason,
            "givens.profile": record.profile,
            "givens.routed_to": record.routed_to,
            "givens.degraded": record.degraded,
            "givens.added_ms": record.added_ms,
            "givens.analyst_tokens": record.tokens.analyst,
        }
        span = self._tracer.start_span(
            f"chat {model}",
            TraceContextTextMapPropagator().extract(dict(request.headers)),
            SpanKind.CLIENT,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=request.start,
        )
        if attributes["error.type"]:
            span.set_status(StatusCode.ERROR)
        span.end(request.end)

    def close(self) -> None:
        """Blocks until the last spans are sent."""
        self._provider.shutdown()


class TimeRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = _Request(Headers(scope=scope), scope["path"], time.time_ns())
        _request.set(request)

        async def note_the_end(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                request.end = time.time_ns()
            await send(message)

        return await self._app(scope, receive, note_the_end)

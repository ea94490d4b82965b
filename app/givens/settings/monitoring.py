"""Settings for metrics and traces."""

from importlib import import_module

from pydantic import BaseModel, field_validator

from givens.settings.providers import BaseUrl
from givens.settings.webhooks import Receiver


class MonitoringSettings(BaseModel):
    webhooks: dict[str, Receiver] = {}
    """Where to tell of changed fields, blocks, restarts and unmet replies."""
    otlp_endpoint: BaseUrl | None = None
    """An OpenTelemetry collector that takes OTLP over HTTP, such as http://localhost:4318."""

    @field_validator("otlp_endpoint")
    @classmethod
    def _check_extra(cls, endpoint: str | None) -> str | None:
        try:
            if endpoint:
                import_module("opentelemetry.exporter.otlp.proto.http.trace_exporter")
        except ImportError:
            raise ValueError("traces need the extra `otel`, as in `uv sync --extra otel`") from None
        return endpoint

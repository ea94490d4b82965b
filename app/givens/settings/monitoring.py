"""Settings for the dashboard, metrics and traces."""

from pydantic import BaseModel


class MonitoringSettings(BaseModel):
    pass

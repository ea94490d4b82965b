"""Settings for running the server."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt


class OperationSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8400, ge=0, le=65535)
    workers: PositiveInt = 1
    database: str = "sqlite:///givens.db"
    database_timeout: PositiveFloat = 5
    log_level: Literal["debug", "info", "warning", "error"] = "info"

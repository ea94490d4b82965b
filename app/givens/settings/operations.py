"""Settings for running the server."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt


class OperationSettings(BaseModel):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(8400, ge=0, le=65535)
    """0 picks a free one."""
    workers: PositiveInt = 1
    """Processes."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged."""
    shutdown_timeout: PositiveInt = 60
    """Seconds that open requests get to finish after SIGTERM."""

    database: str = "sqlite:///givens.db"
    """`sqlite:///PATH`, or `postgresql://…`."""
    database_timeout: PositiveFloat = 5
    """Seconds to wait for the database."""
    database_connections: PositiveInt = 10
    """For each worker."""
    retention_days: PositiveFloat | None = None
    """A session that has been idle for this long is erased. Unset, sessions are kept."""

    allow_no_keys: bool = False
    """Serve other machines although no access key has been created."""
    allowed_hosts: tuple[str, ...] = ()
    """Domain names under which a proxy with no access keys may be called."""
    allowed_origins: tuple[str, ...] = ()
    """Web apps that may call the proxy from a browser, such as https://chat.example.com."""

    max_body_bytes: PositiveInt = 32 * 2**20
    """Of one request."""
    max_messages: PositiveInt = 10_000
    """In one request."""
    max_items: PositiveInt = 50_000
    """In one session's ledger."""
    requests_per_minute: NonNegativeInt = 60_000
    """For each key and worker. 0 lifts the limit."""
    max_analyst_calls: PositiveInt = 500
    """In flight in one worker."""
    analyst_failures: NonNegativeInt = 5
    """After this many in a row, the analyst is left alone for a while. 0 switches the breaker off."""

"""The logger. A program that uses Givens as a library keeps its own set-up of structlog, or its lack of one."""

import logging
from typing import Any, cast

import structlog
from structlog.typing import FilteringBoundLogger

_STANDARD = structlog.wrap_logger(
    logging.getLogger("givens"),
    processors=[
        structlog.contextvars.merge_contextvars,
        structlog.processors.format_exc_info,
        structlog.processors.KeyValueRenderer(key_order=["event"]),
    ],
    wrapper_class=structlog.stdlib.BoundLogger,
)


class _Log:
    def __getattr__(self, level: str) -> Any:
        # Left to itself, structlog would print everything, and to the program's standard output.
        return getattr(structlog.get_logger() if structlog.is_configured() else _STANDARD, level)


log = cast(FilteringBoundLogger, _Log())

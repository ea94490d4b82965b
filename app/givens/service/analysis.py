"""Ask the analyst within a deadline. Whatever it raises, the request goes on without it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import structlog

from givens.service.errors import AnalystError, RefusedError

T = TypeVar("T")
log = structlog.get_logger()


async def ask(question: Awaitable[T], seconds: float) -> T | AnalystError:
    try:
        async with asyncio.timeout(seconds):
            return await question
    except TimeoutError:
        error = AnalystError("timeout", f"no answer in {seconds:.3g} s")
    except AnalystError as raised:
        error = raised
    except RefusedError as raised:
        if raised.code == "analyst_busy":
            raise
        error = AnalystError("unavailable", raised.code)
    except Exception as raised:
        error = AnalystError("invalid", type(raised).__name__)
    log.warning("analyst_failed", cause=error.cause, detail=str(error))
    return error

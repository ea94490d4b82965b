"""What the replays share: the real service on a database that is thrown away, with no model behind it."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from givens.bootstrap import configure_logging, migrate, open_services
from givens.service.ports import Analyst
from givens.service.turn.engine import Turns
from givens.settings import load_settings


@asynccontextmanager
async def service_with(analyst: Analyst) -> AsyncIterator[Turns]:
    configure_logging("error")
    with TemporaryDirectory(prefix="givens-") as folder:
        settings = load_settings(database=f"sqlite:///{folder}/givens.db", analyst_failures=0)
        await migrate(settings)
        async with open_services(settings, analyst) as services:
            yield services.turns


def rows_of(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]

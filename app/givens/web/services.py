"""What the routes work with. `bootstrap.py` builds it when the app starts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from givens.service.keys import Keyring
from givens.service.sessions.editor import Ledgers
from givens.service.turn.engine import Turns
from givens.service.upstream import Upstream
from givens.settings import Settings


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    turns: Turns
    ledgers: Ledgers
    upstream: Upstream
    ping_store: Callable[[], Awaitable[None]]
    keyring: Keyring


async def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Served = Annotated[Services, Depends(services_of)]

"""What the routes work with. `bootstrap.py` builds it when the app starts."""

from typing import Annotated

from fastapi import Depends, Request

from givens.bootstrap import Services


async def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Served = Annotated[Services, Depends(services_of)]
